#pragma once

#include "runner/program.hpp"

namespace rollcall {

Program fabric_program();

}  // namespace rollcall
