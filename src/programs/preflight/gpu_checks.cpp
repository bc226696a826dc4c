#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/preflight/checks.hpp"

namespace rollcall::preflight {
namespace {

using enum CheckStatus;

std::string reset_fix() { return fmt::format("Reset the GPU ({}) or reboot the host", gpu_vendor.reset_command); }

bool uses_mig(const GpuState& gpu) { return gpu.health.is_mig.is_known() && gpu.health.is_mig.value != 0; }

/// Elsewhere NVLink is optional: a PCIe card may have no bridge, and a virtual machine with one GPU has its links
/// turned off.
bool must_have_nvlink(const HostState& host, const GpuState& gpu) {
    return host.gpus.size() > 1 && (host.system.has_nvswitch || gpu.model.find("SXM") != std::string::npos);
}

/// For a GPU that is on the bus, but that CUDA does not show.
CheckResult judge_hidden_gpu(const HostState& host, const BusGpu& hidden) {
    const std::string fix =
        fmt::format("Look for {} errors in dmesg, and power-cycle the host.", gpu_vendor.driver_log_tag);
    if (hidden.is_unresponsive) return {failed, fmt::format("the GPU has fallen off the PCI bus. {}", fix)};
    if (!hidden.driver.empty() && hidden.driver != gpu_vendor.driver)
        return {note, fmt::format("on the PCI bus, but bound to the driver {}", hidden.driver)};

    const auto is_same_model = [&](const GpuState& gpu) { return gpu.link.model == hidden.model; };
    // When CUDA shows a MIG instance, it hides all whole GPUs.
    const auto is_mig_instance = [](const GpuState& gpu) {
        return uses_mig(gpu) || gpu.model.find("MIG") != std::string::npos;
    };
    const bool is_confined =
        host.chooses_gpus ||
        host.system.permitted_gpus < std::ranges::count(host.system.bus_gpus, gpu_vendor.driver, &BusGpu::driver);
    if (std::ranges::any_of(host.gpus, is_same_model)) {
        if (hidden.driver.empty())
            return {failed, fmt::format("the GPU is on the PCI bus, but no driver is bound to it. {}", fix)};
        if (!is_confined && std::ranges::none_of(host.gpus, is_mig_instance))
            return {failed,
                    fmt::format("the GPU is on the PCI bus, but {} does not show it. {}", gpu_vendor.runtime, fix)};
    }
    return {note, "on the PCI bus, but not visible to this job, so it was not checked"};
}

}  // namespace

void add_gpu_metrics(const HostState& host, Peers& peers) {
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.active_nvlinks.is_known() && !uses_mig(gpu))
            peers.add("nvlinks " + gpu.model, static_cast<double>(gpu.health.active_nvlinks.value));
    }
}

// A host with too few GPUs is only noted here. The rank assignment fails it, since that knows what the job was given.
CheckResults check_gpus(const HostState& host, const Peers& peers) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!gpu.health.lost_reason.empty())
            collector.add(failed, label_of(gpu),
                          fmt::format("{}. {}, and look for {} errors in dmesg.", gpu.health.lost_reason, reset_fix(),
                                      gpu_vendor.error_log_tag));
        if (uses_mig(gpu)) collector.add(note, label_of(gpu), "in MIG mode, without NVLink or peer access");
        if (host.gpus.size() < peers.most_gpus) {
            collector.add(
                note, label_of(gpu),
                fmt::format("{}, but another host shows {}", count_of(host.gpus.size(), "GPU"), peers.most_gpus));
        }
        if (gpu.model != host.gpus.front().model)
            collector.add(note, label_of(gpu), "a different model from the host's first GPU");
    }
    return collector.results(describe_gpus(host));
}

CheckResults check_gpu_count(const HostState& host, const Peers& /*peers*/) {
    const std::vector<BusGpu>& on_the_bus = host.system.bus_gpus;
    if (on_the_bus.empty() && host.gpus.empty()) return without_gpus(host);
    if (on_the_bus.empty()) return {{unchecked, "sysfs does not show the PCI device"}};
    ResultCollector collector(0);
    for (const BusGpu& listed : on_the_bus) {
        if (std::ranges::count(host.gpus, listed.pci, &GpuState::pci) > 0) continue;
        const CheckResult result = judge_hidden_gpu(host, listed);
        if (host.gpus.empty() && result.status != failed) {
            collector.add(unchecked, "GPU " + listed.pci, without_gpus(host)[0].text);
        } else {
            collector.add(result.status, "GPU " + listed.pci, result.text);
        }
    }
    return collector.results(
        fmt::format("{} shows the {} on the PCI bus", gpu_vendor.runtime, count_of(on_the_bus.size(), "GPU")));
}

CheckResults check_gpu_memory(const HostState& host, const Peers& /*peers*/) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!collector.has_value(gpu.health.used_percent, label_of(gpu)) || gpu.health.used_percent.value <= 10)
            continue;
        const bool blocks_the_job = gpu.is_assigned && !uses_mig(gpu) && gpu.health.used_percent.value > 50;
        collector.add(
            blocks_the_job ? failed : note, label_of(gpu),
            fmt::format("{}% of the memory is in use by another process. Find it with {}, and end it or wait for it.",
                        gpu.health.used_percent.value, gpu_vendor.tool));
    }
    return collector.results("90% or more is free", "the GPUs have no memory of their own");
}

// This check never fails. Many models, boards and virtual machines have no peer access, and NCCL then goes through host
// memory.
CheckResults check_peer_access(const HostState& host, const Peers& /*peers*/) {
    if (host.gpus.size() == 1) return {{not_applicable, "one GPU"}};
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!collector.has_value(gpu.unreachable_peers, label_of(gpu)) || gpu.unreachable_peers.value == 0) continue;
        collector.add(note, label_of(gpu),
                      fmt::format("no direct access to {}, so NCCL goes through host memory. See {}.",
                                  count_of(gpu.unreachable_peers.value, "other GPU"), gpu_vendor.peer_access_command));
    }
    return collector.results("every GPU can access the other GPUs that its process sees");
}

CheckResults check_ecc(const HostState& host, const Peers& /*peers*/) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.uncorrected_errors.is_absent)
            collector.add(note, label_of(gpu), "ECC is off, or this model has none");
        if (!collector.has_value(gpu.health.uncorrected_errors, label_of(gpu)) ||
            gpu.health.uncorrected_errors.value == 0)
            continue;
        collector.add(failed, label_of(gpu),
                      fmt::format("{} since the driver loaded. {}, and replace the GPU if the errors return.",
                                  count_of(gpu.health.uncorrected_errors.value, "uncorrected ECC error"), reset_fix()));
    }
    return collector.results("no uncorrected errors");
}

CheckResults check_row_remaps(const HostState& host, const Peers& /*peers*/) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.remap_has_failed.is_known() && gpu.health.remap_has_failed.value != 0) {
            collector.add(failed, label_of(gpu), "a bad row of memory could not be remapped. Have the GPU replaced.");
        } else if (uses_mig(gpu) && gpu.health.remap_is_pending.is_absent) {
            collector.add(unchecked, label_of(gpu),
                          fmt::format("{} does not report remapped rows in MIG mode", gpu_vendor.management_library));
        } else if (collector.has_value(gpu.health.remap_is_pending, label_of(gpu)) &&
                   gpu.health.remap_is_pending.value != 0) {
            collector.add(failed, label_of(gpu), fmt::format("bad memory is waiting to be remapped. {}.", reset_fix()));
        }
    }
    return collector.results("no remapping is pending or has failed", "this model does not remap memory");
}

CheckResults check_throttling(const HostState& host, const Peers& /*peers*/) {
    struct Reason {
        std::int64_t bit;
        CheckStatus status;
        std::string text;
    };
    // The most severe reason comes first. The generic hardware slowdown also shows while the clock changes.
    const Reason reasons[] = {
        {clocks_hardware_thermal, failed,
         "the hardware has lowered the clocks because the GPU is too hot. Check the fans and the airflow."},
        {clocks_power_brake, failed, "the power brake has lowered the clocks. Check the power supplies and cables."},
        {clocks_hardware_slowdown, note,
         "the hardware has lowered the clocks, perhaps only briefly. If it lasts, check the cooling and the power."},
        {clocks_driver_thermal, note, "the driver has lowered the clocks because the GPU is hot. Check the cooling."},
        {clocks_power_cap, note, "the clocks are limited by the power cap"},
        {clocks_set_by_user, note, "the clocks are limited by a setting"},
        {~std::int64_t{clocks_idle}, note,
         fmt::format("the clocks are limited for another reason. See {}.", gpu_vendor.clocks_command)},
        {clocks_idle, note, "the clocks are low because nothing is running"}};
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.clock_reasons.is_absent)
            collector.add(unchecked, label_of(gpu), "this model does not report throttling");
        if (!collector.has_value(gpu.health.clock_reasons, label_of(gpu))) continue;
        const auto* const reason = std::ranges::find_if(
            reasons, [&](const Reason& each) { return (gpu.health.clock_reasons.value & each.bit) != 0; });
        if (reason != std::end(reasons)) collector.add(reason->status, label_of(gpu), reason->text);
    }
    return collector.results("none");
}

CheckResults check_nvlink(const HostState& host, const Peers& peers) {
    ResultCollector collector(host.gpus.size());
    std::int64_t fewest = unlimited;
    for (const GpuState& gpu : host.gpus) {
        const std::string metric = "nvlinks " + gpu.model;
        // NVML may report that a GPU has no NVLink when all of its links are down.
        const bool should_have_some = gpu.health.active_nvlinks.is_absent && peers.best(metric) > 0;
        if (uses_mig(gpu) || (!collector.has_value(gpu.health.active_nvlinks, label_of(gpu)) && !should_have_some))
            continue;
        const std::int64_t active = gpu.health.active_nvlinks.value;
        fewest = std::min(fewest, active);
        if (static_cast<double>(active) < peers.majority(metric) && (active > 0 || must_have_nvlink(host, gpu))) {
            collector.add(
                failed, label_of(gpu),
                fmt::format("{} up, but most GPUs of this model have {}. {}, and then check {}.",
                            count_of(active, "NVLink"), peers.majority(metric), reset_fix(), gpu_vendor.links_command));
        } else if (active == 0) {
            collector.add(note, label_of(gpu), "no NVLink is up, which is normal for a card without a bridge");
        } else if (static_cast<double>(active) < peers.best(metric)) {
            collector.add(note, label_of(gpu),
                          fmt::format("{} up, but another GPU of this model has {}", count_of(active, "NVLink"),
                                      peers.best(metric)));
        }
    }
    return collector.results(fmt::format("{} up on each GPU", count_of(fewest, "link")), "no NVLink");
}

CheckResults check_fabric_manager(const HostState& host, const Peers& /*peers*/) {
    const std::string fix =
        fmt::format("Start {} with the same version as the driver, and read its log.", gpu_vendor.switch_service);
    // cudaErrorSystemNotReady.
    if (host.system.has_nvswitch && host.gpu_problem.find("system not yet initialized") != std::string::npos)
        return {{failed, fmt::format("{} is waiting for the NVSwitches. {}", gpu_vendor.runtime, fix)}};
    if (host.gpus.empty()) return without_gpus(host);
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!collector.has_value(gpu.health.fabric, label_of(gpu)) || gpu.health.fabric.value == fabric_joined)
            continue;
        const bool needs_it = must_have_nvlink(host, gpu) && !uses_mig(gpu);
        collector.add(needs_it ? failed : note, label_of(gpu),
                      needs_it ? fmt::format("the GPU has not joined the NVLink fabric. {}", fix)
                               : "the GPU has not joined an NVLink fabric, but this host may not have one");
    }
    const auto reports_no_fabric = [](const GpuState& gpu) { return gpu.health.fabric.is_absent; };
    if (host.system.has_nvswitch && std::ranges::all_of(host.gpus, reports_no_fabric))
        return {{ok, fmt::format("{} started, so the fabric manager is running", gpu_vendor.runtime)}};
    return collector.results("the GPUs have joined the fabric", "no NVSwitch");
}

}  // namespace rollcall::preflight
