#pragma once

#include "programs/commgroups/program.hpp"
#include "programs/fabric/program.hpp"
#include "programs/preflight/program.hpp"
#include "programs/sweep/program.hpp"

// Each test's program, from a file of its own.

namespace rollcall {

inline std::vector<Program> diagnostic_programs() {
    return {preflight_program(), commgroups_program(), fabric_program()};
}

}  // namespace rollcall
