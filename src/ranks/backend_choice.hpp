#pragma once

#include <filesystem>

#include "ranks/process_info.hpp"

namespace rollcall {

enum class BackendKind { automatic, nccl, mpi };

std::string_view name_of(BackendKind kind);

/// Evidence that this host or job has a GPU; empty if there is none. It does not ask the driver, which may be broken.
/// `root` is the directory that holds /sys and /dev.
std::string gpu_evidence(const Environment& environment, const std::filesystem::path& root = "/");

/// `automatic` becomes mpi only when no process has evidence of a GPU, so that a GPU job never passes on CPUs.
BackendKind choose_backend(BackendKind asked, const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
