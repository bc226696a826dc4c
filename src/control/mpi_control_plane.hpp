#pragma once

#include <memory>

#include "control/control_plane.hpp"
#include "ranks/launcher.hpp"

namespace rollcall {

/// Initializes MPI, so a process may call it only once. With `alone`, the process starts as an MPI singleton, whatever
/// launched it.
std::unique_ptr<ControlPlane> make_mpi_control_plane(bool alone);

// These work before MPI is initialized.
MpiImplementation mpi_implementation();
/// Such as `Open MPI v4.1.4`.
std::string mpi_library_version();

}  // namespace rollcall
