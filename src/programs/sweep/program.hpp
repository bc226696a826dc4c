#pragma once

#include "runner/program.hpp"

namespace rollcall {

/// The test program of one collective. If `name` is one of nccl-tests' names, the defaults are those of nccl-tests.
Program collective_program(const Collective& collective, const std::string& name);

}  // namespace rollcall
