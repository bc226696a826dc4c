#pragma once

#include "runner/program.hpp"

namespace rollcall {

/// Under nccl-tests' `name` it has nccl-tests' defaults.
Program collective_program(const Collective& collective, const std::string& name);

}  // namespace rollcall
