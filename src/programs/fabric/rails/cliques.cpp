#include "programs/fabric/rails/cliques.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/vendor.hpp"

namespace rollcall::fabric {
namespace {

using GpusByClique = std::map<std::string, int>;
using HostsByReason = std::map<std::string, std::vector<std::string>>;

std::string largest_of(const GpusByClique& counts) {
    return counts.empty() ? "" : std::ranges::max_element(counts, {}, &GpusByClique::value_type::second)->first;
}

std::string clique_of(const HostSurvey& host) {
    GpusByClique counts;
    for (const RailSurvey& rail : host) {
        if (!rail.nvlink.clique.empty()) ++counts[rail.nvlink.clique];
    }
    return largest_of(counts);
}

/// The value for any of the host's GPUs that has one.
std::string any_gpus(const HostSurvey& host, std::string NvlinkSurvey::*member) {
    const auto found =
        std::ranges::find_if(host, [&](const RailSurvey& rail) { return !(rail.nvlink.*member).empty(); });
    return found == host.end() ? "" : found->nvlink.*member;
}

std::string nvlink_problem_of(const NvlinkSurvey& gpu, const std::string& hosts_clique) {
    if (gpu.has_not_joined) {
        return fmt::format(
            "the GPU has not joined the NVLink fabric. Check the fabric state in {}, and the rack's "
            "NVLink switches",
            gpu_vendor.details_command);
    }
    if (gpu.why_unknown.empty() && gpu.clique != hosts_clique) {
        return fmt::format(
            "the GPU is not in the same NVLink clique as the rest of its host. Compare their cluster "
            "UUID and clique in {}",
            gpu_vendor.details_command);
    }
    return gpu.access_problem;
}

/// A host on which no GPU has joined the fabric would be left out silently, so it is put into the clique of most hosts
/// with its GPUs, where it fails.
std::map<std::string, std::string> cliques_by_host(const std::vector<HostSurvey>& hosts) {
    std::map<std::string, std::string> cliques;
    std::map<std::string, GpusByClique> by_model;
    for (const HostSurvey& host : hosts) {
        const std::string clique = clique_of(host);
        if (clique.empty()) continue;
        cliques[host[0].host] = clique;
        by_model[host[0].gpu_model][clique] += static_cast<int>(host.size());
    }
    for (const HostSurvey& host : hosts) {
        const bool has_not_joined = std::ranges::any_of(host, &NvlinkSurvey::has_not_joined, &RailSurvey::nvlink);
        if (has_not_joined && by_model.contains(host[0].gpu_model))
            cliques.try_emplace(host[0].host, largest_of(by_model[host[0].gpu_model]));
    }
    return cliques;
}

void remove_lone_hosts(std::map<std::string, std::string>& cliques) {
    std::map<std::string, int> sizes;
    for (const auto& [host, clique] : cliques) ++sizes[clique];
    std::erase_if(cliques, [&](const auto& each) { return sizes[each.second] < 2; });
}

/// If no host may share memory, the job or the cluster is not set up for it, and no host is to blame.
void report_common_access_problem(const std::vector<HostSurvey>& hosts, RoutePlan& plan) {
    std::vector<std::string> names;
    std::string problem;
    for (const HostSurvey& host : hosts) {
        if (!plan.cliques.contains(host[0].host)) continue;
        problem = any_gpus(host, &NvlinkSurvey::access_problem);
        if (problem.empty()) return;
        names.push_back(host[0].host);
    }
    if (names.empty()) return;
    plan.findings.push_back(
        {Verdict::error, -1, "",
         fmt::format("NVLink between hosts cannot be used on {}. On each of them, {}. To use only the "
                     "network, set NCCL_MNNVL_ENABLE=0.",
                     name_hosts(names), problem)});
    plan.suspect_hosts.insert(plan.suspect_hosts.end(), names.begin(), names.end());
    plan.cliques.clear();
}

/// A host is expected to be in a clique if another with its GPUs is, or if it is set up to share memory with others.
void report_unknown_cliques(const std::vector<HostSurvey>& hosts, RoutePlan& plan) {
    std::set<std::string> models_in_cliques;
    for (const HostSurvey& host : hosts) {
        if (!clique_of(host).empty()) models_in_cliques.insert(host[0].gpu_model);
    }
    HostsByReason expected;
    for (const HostSurvey& host : hosts) {
        const std::string why = any_gpus(host, &NvlinkSurvey::why_unknown);
        if (why.empty() || !clique_of(host).empty() || !any_gpus(host, &NvlinkSurvey::turned_off_by).empty()) continue;
        if (models_in_cliques.contains(host[0].gpu_model) || host[0].nvlink.access_problem.empty())
            expected[why].push_back(host[0].host);
    }
    for (const auto& [why, names] : expected) {
        plan.findings.push_back(
            {.kind = Verdict::incomplete,
             .host = names.size() == 1 ? names[0] : "",
             .text = fmt::format("NVLink between hosts was not tested on {}, because the GPUs' clique could "
                                 "not be read. Check {} there. The reason is: {}.",
                                 name_hosts(names), gpu_vendor.details_command, why),
             .diagnosis = unknown_cause("its NVLink clique could not be read",
                                        fmt::format("check {}", gpu_vendor.details_command))});
        plan.suspect_hosts.insert(plan.suspect_hosts.end(), names.begin(), names.end());
    }
}

/// Every host of some models is a clique of its own, so a host is named only if others with its GPUs share one.
void note_lone_hosts(const std::vector<HostSurvey>& hosts, RoutePlan& plan) {
    std::set<std::string> models_in_cliques;
    for (const HostSurvey& host : hosts) {
        if (plan.cliques.contains(host[0].host)) models_in_cliques.insert(host[0].gpu_model);
    }
    std::vector<std::string> names;
    for (const HostSurvey& host : hosts) {
        if (!plan.cliques.contains(host[0].host) && !clique_of(host).empty() &&
            models_in_cliques.contains(host[0].gpu_model))
            names.push_back(host[0].host);
    }
    if (names.empty()) return;
    plan.notes.push_back(
        fmt::format("NVLink between hosts was not tested on {}, because no other host of the job is in the same "
                    "NVLink clique. If that is not intended, compare the cluster UUID and clique in {}.",
                    name_hosts(names), gpu_vendor.details_command));
}

}  // namespace

void plan_cliques(const std::vector<HostSurvey>& hosts, RoutePlan& plan) {
    plan.cliques = cliques_by_host(hosts);
    remove_lone_hosts(plan.cliques);
    note_lone_hosts(hosts, plan);
    HostsByReason left_out;
    for (const HostSurvey& host : hosts) {
        const std::string& name = host[0].host;
        if (!plan.cliques.contains(name)) continue;
        for (const RailSurvey& rail : host)
            plan.routes[rail.rank].nvlink_problem = nvlink_problem_of(rail.nvlink, plan.cliques[name]);
        const std::string problem = any_gpus(host, &NvlinkSurvey::access_problem);
        const auto has_it = [&](const RailSurvey& rail) { return plan.routes[rail.rank].nvlink_problem == problem; };
        if (!problem.empty() && std::ranges::all_of(host, has_it)) plan.nvlink_problems[name] = problem;
        const std::string setting = any_gpus(host, &NvlinkSurvey::turned_off_by);
        if (setting.empty()) continue;
        left_out[setting].push_back(name);
        plan.cliques.erase(name);
    }
    remove_lone_hosts(plan.cliques);
    for (const auto& [setting, names] : left_out) {
        plan.notes.push_back(
            fmt::format("NVLink between hosts was left out of the search on {}, because {} turns it off. To test it, "
                        "remove that setting.",
                        name_hosts(names), setting));
    }
    report_common_access_problem(hosts, plan);
    report_unknown_cliques(hosts, plan);
}

}  // namespace rollcall::fabric
