#pragma once

#include <filesystem>

#include "ranks/process_info.hpp"

namespace rollcall {

enum class BackendKind { automatic, nccl, mpi };

std::string_view name_of(BackendKind kind);

/// A reason to think that this host or job has a GPU, found without the driver, which may be what is broken. Empty
/// when there is none. `root` is where /sys and /dev are.
std::string gpu_evidence(const Environment& environment, const std::filesystem::path& root = "/");

/// `automatic` becomes mpi only when no task shows a sign of a GPU, so that a GPU job never passes on CPUs.
BackendKind choose_backend(BackendKind asked, const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
