#include "control/mpi_check.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include "core/errors.hpp"

namespace rollcall {

void fail_mpi(int code, std::string_view call, int rank) {
    char description[MPI_MAX_ERROR_STRING] = {};
    int length = 0;
    MPI_Error_string(code, description, &length);
    throw Failure(fmt::format("{} failed: {}.", call, std::string_view(description, length)), rank);
}

}  // namespace rollcall
