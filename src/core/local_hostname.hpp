#pragma once

#include <string>

namespace rollcall {

/// What this host calls itself.
std::string local_hostname();

}  // namespace rollcall
