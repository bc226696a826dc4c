#pragma once

#include <memory>

#include "control/control_plane.hpp"
#include "ranks/launcher.hpp"

namespace rollcall {

/// Starts MPI, which ends when the job is left. A program may call this once. When `alone`, the process makes a world
/// of its own, whatever started it.
std::unique_ptr<ControlPlane> make_mpi_control_plane(bool alone);

// These need no job.
MpiImplementation mpi_implementation();
/// Such as `Open MPI v4.1.4`.
std::string mpi_library_version();

}  // namespace rollcall
