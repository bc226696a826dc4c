#pragma once

#include "runner/program.hpp"

namespace rollcall {

Program preflight_program();

}  // namespace rollcall
