#include "ranks/backend_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/vendor.hpp"
#include "system/system_files.hpp"

namespace rollcall {

std::string_view name_of(BackendKind kind) {
    constexpr std::string_view names[] = {"auto", "nccl", "mpi"};
    return names[static_cast<int>(kind)];
}

std::string gpu_evidence(const Environment& environment, const std::filesystem::path& root) {
    if (!value_of(environment, gpu_vendor.visible_devices).empty())
        return fmt::format("{} is set", gpu_vendor.visible_devices);
    if (integer_of(environment, "SLURM_GPUS_ON_NODE").value_or(0) > 0 ||
        !value_of(environment, "SLURM_STEP_GPUS").empty() || !value_of(environment, "SLURM_JOB_GPUS").empty()) {
        return "Slurm allocated GPUs";
    }
    if (!system_files::gpu_device_nodes(root).empty())
        return fmt::format("there is a /dev/{} device", gpu_vendor.driver);
    return system_files::gpus_on_the_bus(root).empty()
               ? ""
               : fmt::format("a GPU from {} is on the PCI bus", gpu_vendor.name);
}

BackendKind choose_backend(BackendKind asked, const std::vector<ProcessInfo>& processes) {
    if (asked != BackendKind::automatic) return asked;
    const auto shows_gpu = [](const ProcessInfo& info) { return !info.gpus.empty() || !info.gpu_evidence.empty(); };
    return std::ranges::any_of(processes, shows_gpu) ? BackendKind::nccl : BackendKind::mpi;
}

}  // namespace rollcall
