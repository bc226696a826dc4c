#pragma once

#include "backends/backend.hpp"

namespace rollcall {

/// Host memory and MPI's collectives, for the process that is `rank` of MPI_COMM_WORLD. It has one device and thread.
std::unique_ptr<Backend> make_mpi_backend(int rank);

}  // namespace rollcall
