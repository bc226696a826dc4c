#include "programs/preflight/checks.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall::preflight {

double Peers::majority(const std::string& metric) const {
    const auto found = counts_.find(metric);
    if (found == counts_.end()) return 0;
    std::size_t all = 0;
    for (const auto& [value, count] : found->second) all += count;
    std::size_t so_far = 0;
    for (const auto& [value, count] : found->second) {
        so_far += count;
        if (2 * so_far >= all) return value;
    }
    return 0;
}

double Peers::best(const std::string& metric) const {
    const auto found = counts_.find(metric);
    return found == counts_.end() ? 0 : found->second.rbegin()->first;
}

void ResultCollector::add(CheckStatus status, const std::string& part, const std::string& text) {
    parts_with_[{status, text}].push_back(part);
}

bool ResultCollector::has_value(const Reading& reading, const std::string& part) {
    if (!reading.problem.empty()) add(CheckStatus::unchecked, part, reading.problem);
    has_read_ |= reading.is_known();
    return reading.is_known();
}

CheckResults ResultCollector::results(const std::string& if_ok, const std::string& if_absent) const {
    CheckResults results;
    for (const auto& [key, parts] : parts_with_) {
        const bool needs_names = key.first == CheckStatus::failed || parts.size() != parts_;
        results.push_back({key.first, key.second, needs_names ? list_of(parts) : ""});
    }
    if (!results.empty()) return results;
    if (has_read_ || if_absent.empty()) return {{CheckStatus::ok, if_ok}};
    return {{CheckStatus::not_applicable, if_absent}};
}

std::string describe_gpus(const HostState& host) {
    std::map<std::string, int> counts;
    for (const GpuState& gpu : host.gpus) ++counts[gpu.model];
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [model, count] : counts) parts.push_back(fmt::format("{} x {}", count, model));
    return parts.empty() ? "none" : list_of(parts);
}

CheckResults without_gpus(const HostState& host) {
    if (!host.system.expects_gpus) return {{CheckStatus::not_applicable, "no GPU"}};
    return {{CheckStatus::unchecked, host.gpu_problem.empty() ? "--backend mpi does not use the GPUs"
                                                              : fmt::format("{} shows no GPU", gpu_vendor.runtime)}};
}

}  // namespace rollcall::preflight
