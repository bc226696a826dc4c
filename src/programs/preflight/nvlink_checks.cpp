#include <fmt/format.h>

#include <algorithm>

#include "core/gpu_faults.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/preflight/checks.hpp"
#include "ranks/nccl_settings.hpp"

namespace rollcall::preflight {
namespace {

using enum CheckStatus;

bool has_joined(const GpuState& gpu) {
    return gpu.health.fabric.is_known() && gpu.health.fabric.value == fabric_joined && !gpu.uses_mig();
}

std::string links_metric(const GpuState& gpu) { return "nvlinks " + gpu.model; }

bool has_any_link(const GpuState& gpu) { return gpu.health.active_nvlinks.value > 0; }

/// Elsewhere NVLink is optional: a PCIe card may have no bridge, and a virtual machine with one GPU has its links
/// turned off.
bool must_have_nvlink(const HostState& host, const GpuState& gpu) {
    return gpus_installed(host) > 1 && !gpu.uses_mig() &&
           (host.system.has_nvswitch || nvlink_design_of(gpu.model).links > 0 ||
            gpu.model.find("SXM") != std::string::npos || std::ranges::any_of(host.gpus, has_joined));
}

/// The links that the GPU's model has on this host, or 0 if that is unknown. A hypervisor may turn NVLink off, and
/// turns off some links when it divides a board between several machines.
int links_by_design(const HostState& host, const GpuState& gpu) {
    const NvlinkDesign design = nvlink_design_of(gpu.model);
    const std::size_t gpus_on_a_board = design.spans_hosts ? 4 : 8;
    const bool depends_on_hypervisor =
        host.system.is_virtual && (gpu.health.active_nvlinks.is_absent || gpus_installed(host) < gpus_on_a_board);
    return must_have_nvlink(host, gpu) && !depends_on_hypervisor ? design.links : 0;
}

/// Why the GPU should have more links up; empty if it need not.
std::string evidence_of_lost_links(const HostState& host, const GpuState& gpu, const Peers& peers) {
    const auto active = static_cast<double>(gpu.health.active_nvlinks.value);
    if (const int links = links_by_design(host, gpu); active < links) return fmt::format("this model has {}", links);
    const bool needs_links = must_have_nvlink(host, gpu);
    if (const double most = peers.majority(links_metric(gpu)); active < most && (active > 0 || needs_links))
        return fmt::format("most GPUs of this model have {}", most);
    const double best = peers.best(links_metric(gpu));
    if (active == 0 && needs_links && std::ranges::any_of(host.gpus, has_any_link))
        return fmt::format("another GPU of this model has {}", best);
    return "";
}

bool is_built_for_one_host(const GpuState& gpu) {
    const NvlinkDesign design = nvlink_design_of(gpu.model);
    return design.links > 0 && !design.spans_hosts;
}

/// The GPUs for which this is the same should be in one clique. Two racks are two such groups.
std::string rack_of(const HostState& host, const GpuState& gpu) {
    if (is_built_for_one_host(gpu)) return host.name;
    if (!gpu.health.rack.empty()) return gpu.health.rack;
    std::map<std::string, int> counts;
    for (const GpuState& each : host.gpus) {
        if (!each.health.cluster_uuid.empty()) ++counts[each.health.cluster_uuid];
    }
    return counts.empty() ? "" : std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second)->first;
}

std::string fabric_fix(const GpuState& gpu) {
    if (nvlink_design_of(gpu.model).spans_hosts)
        return "Check the NVLink partition and the fabric manager's log on the rack's switches, then reset the GPU.";
    return fmt::format("Start {} with the same version as the driver, and read its log.", gpu_vendor.switch_service);
}

constexpr const char* fabric_step = "read the fabric manager's log";

/// NCCL uses NVLink between hosts only within a clique, and not at all if any rank has no cluster UUID.
void judge_clique(const HostState& host, const GpuState& gpu, const Peers& peers, ResultCollector& collector) {
    const std::string name = gpu.health.clique_name();
    const auto rack = peers.cliques_by_rack.find(rack_of(host, gpu));
    if (name.empty()) {
        if (is_built_for_one_host(gpu) ? rack == peers.cliques_by_rack.end() : peers.cliques_by_rack.empty()) return;
        collector.add(failed, label_of(gpu),
                      fmt::format("the GPU's NVLink cluster UUID is zero, unlike that of the other GPUs. {} One such "
                                  "GPU turns off NVLink between hosts for the whole job.",
                                  fabric_fix(gpu)),
                      part_fault("in no NVLink cluster, unlike its peers", fabric_step));
        return;
    }
    const Peers::Clique& own = rack->second.at(name);
    std::string largest_other;
    std::size_t other_gpus = 0;
    for (const auto& [other_name, other] : rack->second) {
        if (other_name == name || other.gpus <= other_gpus) continue;
        largest_other = other_name;
        other_gpus = other.gpus;
    }
    if (other_gpus < own.gpus) return;
    if (own.hosts.size() == 1 && own.gpus < other_gpus) {
        collector.add(failed, label_of(gpu),
                      fmt::format("the GPU is in a different NVLink clique from the rest of its rack. {} Its cluster "
                                  "UUID and clique are {}, against {}.",
                                  fabric_fix(gpu), name, largest_other),
                      part_fault("in another NVLink clique than its rack", fabric_step));
        return;
    }
    collector.add_undecided(
        fmt::format("the GPUs of one rack are divided between NVLink cliques, and cannot all use NVLink with each "
                    "other. Put the job's hosts in one NVLink partition. Two of the cliques are {} and {}.",
                    std::min(name, largest_other), std::max(name, largest_other)),
        setup_problem("a rack has several NVLink cliques", "put its hosts in one NVLink partition"));
}

void judge_unjoined(const HostState& host, const GpuState& gpu, ResultCollector& collector) {
    if (gpu.health.fabric.value == fabric_refused && !gpu.uses_mig()) {
        collector.add(
            failed, label_of(gpu),
            fmt::format("the NVLink fabric has refused the GPU. {} {}.", fabric_fix(gpu), gpu.health.fabric_refusal),
            part_fault("refused by the NVLink fabric", fabric_step));
    } else if (must_have_nvlink(host, gpu)) {
        // If no GPU has joined, the fabric manager is not running, or is still starting.
        const auto diagnose = std::ranges::any_of(host.gpus, has_joined) ? part_fault : setup_problem;
        collector.add(failed, label_of(gpu), "the GPU has not joined the NVLink fabric. " + fabric_fix(gpu),
                      diagnose("has not joined the NVLink fabric", fabric_step));
    } else {
        collector.add(note, label_of(gpu), "the GPU has not joined an NVLink fabric, but this host may not have one");
    }
}

}  // namespace

void add_nvlink_metrics(const HostState& host, Peers& peers) {
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.active_nvlinks.is_known() && !gpu.uses_mig())
            peers.add(links_metric(gpu), static_cast<double>(gpu.health.active_nvlinks.value));
        if (!has_joined(gpu) || gpu.health.cluster_uuid.empty()) continue;
        Peers::Clique& clique = peers.cliques_by_rack[rack_of(host, gpu)][gpu.health.clique_name()];
        ++clique.gpus;
        clique.hosts.insert(host.name);
    }
}

CheckResults check_nvlink(const HostState& host, const Peers& peers) {
    const auto reports_none = [](const GpuState& gpu) { return gpu.health.active_nvlinks.is_absent; };
    if (host.system.is_virtual && std::ranges::all_of(host.gpus, reports_none) &&
        2 * peers.count(links_metric(host.gpus.front())) <= peers.hosts * host.gpus.size())
        return {{not_applicable, "this virtual machine has no NVLink"}};
    ResultCollector collector(host.gpus.size());
    std::int64_t fewest = unlimited;
    for (const GpuState& gpu : host.gpus) {
        const double best = peers.best(links_metric(gpu));
        // NVML may report that a GPU has no NVLink when all of its links are down.
        const bool should_have_some = reports_none(gpu) && (best > 0 || links_by_design(host, gpu) > 0);
        if (gpu.uses_mig() || (!collector.has_value(gpu.health.active_nvlinks, label_of(gpu)) && !should_have_some))
            continue;
        const std::int64_t active = gpu.health.active_nvlinks.value;
        fewest = std::min(fewest, active);
        if (const std::string evidence = evidence_of_lost_links(host, gpu, peers); !evidence.empty()) {
            collector.add(failed, label_of(gpu),
                          fmt::format("{} up, but {}. {}, and then check {}.", count_of(active, "NVLink"), evidence,
                                      reset_fix(), gpu_vendor.links_command),
                          with_figure(part_fault("NVLinks are down", reset_step), static_cast<double>(active),
                                      "links up", std::max<double>(best, links_by_design(host, gpu))));
        } else if (active == 0) {
            collector.add(note, label_of(gpu), "no NVLink is up, which is normal for a card without a bridge");
        } else if (static_cast<double>(active) < best) {
            collector.add(note, label_of(gpu),
                          fmt::format("{} up, but another GPU of this model has {}", count_of(active, "NVLink"), best));
        }
    }
    return collector.results(fmt::format("{} up on each GPU", count_of(fewest, "link")), "no NVLink");
}

CheckResults check_fabric_manager(const HostState& host, const Peers& peers) {
    // cudaErrorSystemNotReady.
    if (host.gpu_problem.find("system not yet initialized") != std::string::npos)
        return {diagnosed(failed,
                          fmt::format("{} is waiting for the NVSwitches. {}", gpu_vendor.runtime, fabric_fix({})),
                          setup_problem("the fabric manager is not ready", fabric_step))};
    if (host.gpus.empty()) return without_gpus(host);
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!collector.has_value(gpu.health.fabric, label_of(gpu))) continue;
        if (has_joined(gpu)) judge_clique(host, gpu, peers, collector);
        if (gpu.health.fabric.value != fabric_joined) judge_unjoined(host, gpu, collector);
    }
    const auto reports_no_fabric = [](const GpuState& gpu) { return gpu.health.fabric.is_absent; };
    if (host.system.has_nvswitch && std::ranges::all_of(host.gpus, reports_no_fabric))
        return {{ok, fmt::format("{} started, so the fabric manager is running", gpu_vendor.runtime)}};
    const GpuState& first = host.gpus.front();
    const std::string clique = is_built_for_one_host(first) ? "" : first.health.clique_name();
    return collector.results(clique.empty() ? "the GPUs have joined the fabric" : "the GPUs are in clique " + clique,
                             "no NVSwitch");
}

CheckResults check_imex(const HostState& host, const Peers& peers) {
    const bool reaches_another_host = std::ranges::any_of(host.gpus, [&](const GpuState& gpu) {
        return has_joined(gpu) && !gpu.health.cluster_uuid.empty() &&
               peers.cliques_by_rack.at(rack_of(host, gpu)).at(gpu.health.clique_name()).hosts.size() > 1;
    });
    if (!reaches_another_host) return {{not_applicable, "no NVLink leads to another host of the job"}};
    if (const std::string setting = setting_against_nvlink(host.settings); !setting.empty())
        return {{not_applicable, setting + " turns off NVLink between hosts"}};
    if (!host.system.remote_memory_problem.empty())
        return {diagnosed(failed, host.system.remote_memory_problem + ".",
                          setup_problem("no IMEX channel can be opened", "check the IMEX service and channel"))};
    return {{ok, "a channel can be opened"}};
}

}  // namespace rollcall::preflight
