#include "programs/preflight/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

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

std::size_t Peers::count(const std::string& metric, double least) const {
    const auto found = counts_.find(metric);
    if (found == counts_.end()) return 0;
    std::size_t all = 0;
    for (const auto& [value, times] : found->second) all += value >= least ? times : 0;
    return all;
}

void ResultCollector::add(CheckStatus status, const PartLabel& part, const std::string& text,
                          const Diagnosis& diagnosis) {
    diagnoses_.try_emplace(text, diagnosis);
    std::vector<PartLabel>& parts = parts_with_[{status, text}];
    if (std::ranges::count(parts, part.text, &PartLabel::text) == 0) parts.push_back(part);
}

void ResultCollector::add_undecided(const std::string& text, const Diagnosis& diagnosis) {
    undecided_.insert(text);
    diagnoses_.try_emplace(text, diagnosis);
}

bool ResultCollector::has_value(const Reading& reading, const PartLabel& part) {
    if (!reading.problem.empty()) add(CheckStatus::unchecked, part, reading.problem);
    has_read_ |= reading.is_known();
    return reading.is_known();
}

CheckResults ResultCollector::results(const std::string& if_ok, const std::string& if_absent) const {
    CheckResults results;
    for (const std::string& text : undecided_)
        results.push_back(
            {.status = CheckStatus::failed, .text = text, .is_undecided = true, .diagnosis = diagnoses_.at(text)});
    for (const auto& [key, parts] : parts_with_) {
        const bool needs_names = key.first == CheckStatus::failed || parts.size() != parts_;
        std::vector<std::string> labels;
        std::vector<std::string> names;
        for (const PartLabel& part : parts) {
            labels.push_back(part.text);
            if (std::ranges::count(names, part.name) == 0) names.push_back(part.name);
        }
        results.push_back(
            {key.first, key.second, needs_names ? list_of(labels) : "", names, false, diagnoses_.at(key.second)});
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

std::size_t gpus_installed(const HostState& host) {
    const auto driven = std::ranges::count(host.system.bus_gpus, gpu_vendor.driver, &BusGpu::driver);
    return std::max<std::size_t>(host.gpus.size(), driven);
}

bool is_given_part_of(const HostState& host) {
    return host.system.permitted_gpus < std::ranges::count(host.system.bus_gpus, gpu_vendor.driver, &BusGpu::driver);
}

std::string reset_fix() { return fmt::format("Reset the GPU ({}) or reboot the host", gpu_vendor.reset_command); }

}  // namespace rollcall::preflight
