#pragma once

#include <string_view>

namespace rollcall {

/// Throws Failure, with MPI's own description.
[[noreturn]] void fail_mpi(int code, std::string_view call, int rank);

/// Calls `fail_mpi` unless `code` is MPI_SUCCESS, which the standard defines as 0. It is inline because timed code
/// calls it.
inline void check_mpi(int code, std::string_view call, int rank = -1) {
    if (code != 0) fail_mpi(code, call, rank);
}

}  // namespace rollcall
