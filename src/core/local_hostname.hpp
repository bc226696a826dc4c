#pragma once

#include <string>

namespace rollcall {

/// As `uname -n` prints it.
std::string local_hostname();

}  // namespace rollcall
