#include <fmt/format.h>

#include <algorithm>

#include "core/gpu_faults.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/preflight/checks.hpp"

namespace rollcall::preflight {
namespace {

using enum CheckStatus;

/// For a GPU that is on the bus, but that CUDA does not show.
CheckResult judge_hidden_gpu(const HostState& host, const BusGpu& hidden) {
    const std::string fix =
        fmt::format("Look for {} errors in dmesg, and power-cycle the host.", gpu_vendor.driver_log_tag);
    const auto fail = [&](std::string_view problem, const char* symptom) {
        return diagnosed(failed, fmt::format("{}. {}", problem, fix),
                         part_fault(symptom, "look in dmesg, and power-cycle the host"));
    };
    if (hidden.is_unresponsive) return fail("the GPU has fallen off the PCI bus", "fell off the PCI bus");
    if (!hidden.driver.empty() && hidden.driver != gpu_vendor.driver)
        return {note, fmt::format("on the PCI bus, but bound to the driver {}", hidden.driver)};

    const auto is_same_model = [&](const GpuState& gpu) { return gpu.pcie.link.model == hidden.model; };
    // When CUDA shows a MIG instance, it hides all whole GPUs.
    const bool is_confined =
        host.chooses_gpus || is_given_part_of(host) || std::ranges::any_of(host.gpus, &GpuState::uses_mig);
    if (std::ranges::any_of(host.gpus, is_same_model)) {
        if (hidden.driver.empty())
            return fail("the GPU is on the PCI bus, but no driver is bound to it", "no driver is bound to it");
        if (!is_confined)
            return fail(fmt::format("the GPU is on the PCI bus, but {} does not show it", gpu_vendor.runtime),
                        "on the PCI bus, but not usable");
    }
    return {note, "on the PCI bus, but not visible to this job, so it was not checked"};
}

std::string describe_memory_in_use(const GpuHealth& health) {
    if (health.processes.is_known() && health.processes.value == 0) {
        return fmt::format(
            "{}% of the memory is in use, but no process is listed. It may be in another container, so run {} on the "
            "host itself. If that shows none either, reset the GPU.",
            health.used_percent.value, gpu_vendor.tool);
    }
    return fmt::format("{}% of the memory is in use by another process. Find it with {}, and end it or wait for it.",
                       health.used_percent.value, gpu_vendor.tool);
}

}  // namespace

// A host with too few GPUs is only noted here. The rank assignment fails it, since that knows what the job was given.
CheckResults check_gpus(const HostState& host, const Peers& peers) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (!gpu.health.lost_reason.empty())
            collector.add(failed, label_of(gpu),
                          fmt::format("{}. {}, and look for {} errors in dmesg.", gpu.health.lost_reason, reset_fix(),
                                      gpu_vendor.error_log_tag),
                          part_fault("lost, or needs a reset", reset_step));
        if (gpu.uses_mig()) collector.add(note, label_of(gpu), "in MIG mode, without NVLink or peer access");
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
            collector.add(unchecked, label_of_gpu(listed.pci), without_gpus(host)[0].text);
        } else {
            collector.add(result.status, label_of_gpu(listed.pci), result.text, result.diagnosis);
        }
    }
    return collector.results(
        fmt::format("{} shows the {} on the PCI bus", gpu_vendor.runtime, count_of(on_the_bus.size(), "GPU")));
}

// No process of this job has opened a GPU yet, so all that is in use belongs to others.
CheckResults check_gpu_memory(const HostState& host, const Peers& /*peers*/) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        const GpuHealth& health = gpu.health;
        if (!collector.has_value(health.used_percent, label_of(gpu))) continue;
        if (health.used_percent.value > 10) {
            const bool blocks_the_job = gpu.is_assigned && !gpu.uses_mig() && health.used_percent.value > 50;
            collector.add(blocks_the_job ? failed : note, label_of(gpu), describe_memory_in_use(health), busy_gpu());
        } else if (health.cache_percent.value > 10) {
            collector.add(
                note, label_of(gpu),
                fmt::format("Linux keeps page cache in the GPU's memory, and {} lists no process that holds it",
                            gpu_vendor.management_library));
        }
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
                                  count_of(gpu.health.uncorrected_errors.value, "uncorrected ECC error"), reset_fix()),
                      uncorrected_ecc_errors(gpu.health.uncorrected_errors.value));
    }
    return collector.results("no uncorrected errors");
}

CheckResults check_row_remaps(const HostState& host, const Peers& /*peers*/) {
    ResultCollector collector(host.gpus.size());
    for (const GpuState& gpu : host.gpus) {
        if (gpu.health.remap_has_failed.is_known() && gpu.health.remap_has_failed.value != 0) {
            collector.add(failed, label_of(gpu), "a bad row of memory could not be remapped. Have the GPU replaced.",
                          failed_row_remap());
        } else if (gpu.uses_mig() && gpu.health.remap_is_pending.is_absent) {
            collector.add(unchecked, label_of(gpu),
                          fmt::format("{} does not report remapped rows in MIG mode", gpu_vendor.management_library));
        } else if (collector.has_value(gpu.health.remap_is_pending, label_of(gpu)) &&
                   gpu.health.remap_is_pending.value != 0) {
            collector.add(
                failed, label_of(gpu), fmt::format("bad memory is waiting to be remapped. {}.", reset_fix()),
                with_figure(part_fault("bad memory is waiting to be remapped", reset_step), 1, gpu_errors_unit));
        }
    }
    return collector.results("no remapping is pending or has failed", "this model does not remap memory");
}

CheckResults check_throttling(const HostState& host, const Peers& /*peers*/) {
    struct Reason {
        std::int64_t bit;
        CheckStatus status;
        std::string text;
        Diagnosis diagnosis;
    };
    // The most severe reason comes first. The generic hardware slowdown also shows while the clock changes.
    const Reason reasons[] = {
        {clocks_hardware_thermal, failed,
         "the hardware has lowered the clocks because the GPU is too hot. Check the fans and the airflow.",
         thermal_slowdown()},
        {clocks_power_brake, failed, "the power brake has lowered the clocks. Check the power supplies and cables.",
         power_brake()},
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
        if (reason != std::end(reasons)) collector.add(reason->status, label_of(gpu), reason->text, reason->diagnosis);
    }
    return collector.results("none");
}

}  // namespace rollcall::preflight
