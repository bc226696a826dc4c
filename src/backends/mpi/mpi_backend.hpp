#pragma once

#include "backends/backend.hpp"

namespace rollcall {

/// Host memory and MPI's blocking collectives, for a process that is `comm_rank.rank` of MPI_COMM_WORLD. It has one
/// lane.
std::unique_ptr<Backend> make_mpi_backend(const CommRank& comm_rank);

}  // namespace rollcall
