#pragma once

#include <memory>

#include "job/job.hpp"

namespace rollcall {

/// Starts MPI, which ends with the returned job. A program may call this once.
std::unique_ptr<Job> join_mpi_job();

/// Such as `Open MPI v4.1.4`. Needs no job.
std::string mpi_library_version();

}  // namespace rollcall
