#pragma once

#include "runner/program.hpp"

namespace rollcall {

Program commgroups_program();

}  // namespace rollcall
