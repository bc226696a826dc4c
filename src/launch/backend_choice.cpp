#include "launch/backend_choice.hpp"

#include <algorithm>
#include <fstream>

#include "core/text.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

std::string first_word(const fs::path& file) {
    std::string word;
    std::ifstream(file) >> word;
    return word;
}

}  // namespace

std::string_view name_of(BackendKind kind) {
    constexpr std::string_view names[] = {"auto", "nccl", "mpi"};
    return names[static_cast<int>(kind)];
}

std::string gpu_sign(const Environment& environment, const fs::path& root) {
    if (!value_of(environment, "CUDA_VISIBLE_DEVICES").empty()) return "CUDA_VISIBLE_DEVICES is set";
    if (integer_of(environment, "SLURM_GPUS_ON_NODE").value_or(0) > 0 ||
        !value_of(environment, "SLURM_STEP_GPUS").empty() || !value_of(environment, "SLURM_JOB_GPUS").empty()) {
        return "Slurm allocated GPUs";
    }

    std::error_code absent;
    for (const auto& node : fs::directory_iterator(root / "dev", absent)) {
        const std::string name = node.path().filename();
        if (name.starts_with("nvidia") && to_number<unsigned>(name.substr(6))) return "there is a /dev/nvidia device";
    }
    for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", absent)) {
        const bool is_nvidia = first_word(device.path() / "vendor") == "0x10de";
        // Class 03 is a display controller. NVIDIA also makes bridges and switches.
        if (is_nvidia && first_word(device.path() / "class").starts_with("0x03")) {
            return "an NVIDIA GPU is on the PCI bus";
        }
    }
    return "";
}

BackendKind choose_backend(BackendKind asked, const std::vector<Task>& tasks) {
    if (asked != BackendKind::automatic) return asked;
    const auto shows_gpu = [](const Task& task) { return !task.gpus.empty() || !task.gpu_sign.empty(); };
    return std::ranges::any_of(tasks, shows_gpu) ? BackendKind::nccl : BackendKind::mpi;
}

}  // namespace rollcall
