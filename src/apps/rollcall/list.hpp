#pragma once

#include <string>

namespace rollcall {

/// What `rollcall list` prints.
std::string list_tests();

}  // namespace rollcall
