#pragma once

#include <algorithm>
#include <string_view>

#include "generated/diagnostics.hpp"

// What the login-node tool and the reports know of the test programs, which they do not link. The generated header
// defines `Diagnostic`, `all_diagnostics` and each `NAME_diagnostic`, from the table in src/programs/CMakeLists.txt.

namespace rollcall {

inline bool is_diagnostic(std::string_view test) {
    return std::ranges::count(all_diagnostics, test, &Diagnostic::name) > 0;
}

/// Such as `all_reduce_perf`, or a site's `all_reduce_perf_mpi`.
inline bool is_named_like_nccl_tests(std::string_view program) { return program.find("_perf") != program.npos; }

}  // namespace rollcall
