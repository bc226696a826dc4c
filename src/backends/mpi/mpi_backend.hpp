#pragma once

#include "backends/backend.hpp"

namespace rollcall {

/// Host memory and MPI's blocking collectives, with the process as `rank` of MPI_COMM_WORLD.
std::unique_ptr<Backend> make_mpi_backend(int rank);

}  // namespace rollcall
