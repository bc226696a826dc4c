#pragma once

#include <string_view>

namespace rollcall {

/// Writes to the standard output. Throws Failure.
void print(std::string_view text);

/// Writes `warning: TEXT` to the standard error, as one line. A closed stream is ignored.
void print_warning(std::string_view text);

}  // namespace rollcall
