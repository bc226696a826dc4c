#include "programs/preflight/checks.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace rollcall::diagnose {

double Peers::usual(const std::string& subject) const {
    const auto found = counts_.find(subject);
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

double Peers::best(const std::string& subject) const {
    const auto found = counts_.find(subject);
    return found == counts_.end() ? 0 : found->second.rbegin()->first;
}

void Tally::add(Standing standing, const std::string& part, const std::string& text) {
    parts_with_[{standing, text}].push_back(part);
}

bool Tally::knows(const Reading& reading, const std::string& part) {
    if (!reading.problem.empty()) add(Standing::unchecked, part, reading.problem);
    has_read_ |= reading.is_known();
    return reading.is_known();
}

Remarks Tally::remarks(const std::string& if_okay, const std::string& if_absent) const {
    Remarks remarks;
    for (const auto& [said, parts] : parts_with_) {
        const bool needs_names = said.first == Standing::failed || parts.size() != parts_;
        remarks.push_back({said.first, needs_names ? fmt::format("{}: {}", list_of(parts), said.second) : said.second});
    }
    if (!remarks.empty()) return remarks;
    if (has_read_ || if_absent.empty()) return {{Standing::okay, if_okay}};
    return {{Standing::needless, if_absent}};
}

std::string describe_gpus(const HostState& host) {
    std::map<std::string, int> counts;
    for (const GpuState& gpu : host.gpus) ++counts[gpu.model];
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [model, count] : counts) parts.push_back(fmt::format("{} x {}", count, model));
    return parts.empty() ? "none" : list_of(parts);
}

Remarks without_gpus(const HostState& host) {
    if (!host.system.has_gpu_sign) return {{Standing::needless, "no GPU"}};
    return {
        {Standing::unchecked, host.gpu_problem.empty() ? "--backend mpi leaves the GPUs alone" : "CUDA shows no GPU"}};
}

}  // namespace rollcall::diagnose
