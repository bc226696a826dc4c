#include "login/check/host_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/text.hpp"

namespace rollcall::check {
namespace {

/// For each model, how many hosts have each number of GPUs.
using HostsByGpus = std::map<std::string, std::map<std::size_t, std::size_t>>;

/// The median, so that one replaced GPU does not make its host a kind of its own.
std::string model_of(const HostReport& host) {
    std::vector<std::string> models = host.gpu_models;
    std::ranges::sort(models);
    return models.empty() ? "" : models[models.size() / 2];
}

/// A host whose GPUs have all left the bus shows no sign that it had any, so only the other hosts can tell.
std::string why_all_gpus_seem_missing(const HostReport& report, const HostsByGpus& hosts_with) {
    if (report.should_have_gpus) return "shows no GPU, but should have some";
    std::size_t with = 0;
    std::size_t without = 0;
    for (const auto& [model, counts] : hosts_with) {
        for (const auto& [gpus, hosts] : counts) (gpus > 0 ? with : without) += hosts;
    }
    return with >= without ? "shows no GPU, but its peers show some" : "";
}

/// Hosts with at most half of the usual GPUs were most likely built that way, unless they are rare.
std::string why_gpus_seem_missing(const HostSpec& host, const HostReport& report, int allocated,
                                  const HostsByGpus& hosts_with) {
    const std::size_t gpus = report.gpu_models.size();
    if (gpus == 0) return why_all_gpus_seem_missing(report, hosts_with);
    if (std::cmp_less(gpus, allocated))
        return fmt::format("shows {}, but Slurm allocated {}", count_of(gpus, "GPU"), allocated);
    if (std::cmp_equal(gpus, allocated) || std::cmp_equal(gpus, host.slots)) return "";
    const auto& counts = hosts_with.at(model_of(report));
    const std::size_t alike = counts.at(gpus);
    std::size_t usual = gpus;
    for (const auto& [more_gpus, hosts] : counts) {
        const bool is_rare = alike == 1 || 10 * alike <= hosts;
        if (more_gpus > gpus && (is_rare || (hosts >= alike && 2 * gpus > more_gpus))) usual = more_gpus;
    }
    return usual == gpus ? "" : fmt::format("shows {}, but its peers show {}", count_of(gpus, "GPU"), usual);
}

}  // namespace

std::vector<HostKind> host_kinds(const Cluster& cluster, const Survey& survey,
                                 const std::map<std::string, int>& allocated) {
    std::map<std::string, const HostReport*> reports;
    HostsByGpus hosts_with;
    for (const HostReport& report : survey.hosts) {
        if (!report.problem.empty()) continue;
        reports[report.name] = &report;
        ++hosts_with[model_of(report)][report.gpu_models.size()];
    }
    std::vector<HostKind> kinds;
    const auto key_of = [](const HostKind& kind) { return std::tie(kind.gpus, kind.model, kind.missing_gpus); };
    for (const HostSpec& host : cluster.hosts) {
        if (!reports.contains(host.name)) continue;
        const HostReport& report = *reports.at(host.name);
        const int given = allocated.contains(host.name) ? allocated.at(host.name) : 0;
        const HostKind own{.gpus = report.gpu_models.size(),
                           .model = model_of(report),
                           .missing_gpus = why_gpus_seem_missing(host, report, given, hosts_with)};
        const auto found = std::ranges::find(kinds, key_of(own), key_of);
        (found == kinds.end() ? kinds.emplace_back(own) : *found).hosts.push_back(host);
    }
    std::ranges::stable_sort(kinds, std::greater{}, [](const HostKind& kind) { return kind.hosts.size(); });
    return kinds;
}

std::string describe(const HostKind& kind) {
    const std::string hosts = count_of(kind.hosts.size(), "host");
    if (kind.gpus == 0) return hosts + " without GPUs";
    return fmt::format("{} with {}{}", hosts, count_of(kind.gpus, "GPU"), kind.hosts.size() > 1 ? " each" : "");
}

}  // namespace rollcall::check
