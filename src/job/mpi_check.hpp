#pragma once

#include <string_view>

namespace rollcall {

/// Throws Failure, with MPI's own description, unless `code` is MPI_SUCCESS.
void check_mpi(int code, std::string_view call, int rank = -1);

}  // namespace rollcall
