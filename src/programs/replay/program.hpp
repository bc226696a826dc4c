#pragma once

#include "runner/program.hpp"

namespace rollcall {

Program replay_program();

}  // namespace rollcall
