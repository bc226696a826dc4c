#pragma once

#include <istream>

#include "login/agent/forwarding.hpp"

namespace rollcall {

/// Adds a profile's settings to `forwarding`. A profile has a shell's syntax, but is never run. `$NAME` has the value
/// that `here` and the lines before give it. `name` is for messages. Throws UsageError, which gives the line.
void read_env_profile(std::istream& bytes, const std::string& name, const Environment& here, Forwarding& forwarding);

/// `text` with `$NAME` and `~/` replaced as in a profile's value, and `\$` by `$`. All else in it is plain text.
/// `name` is the variable that it is for, if any. Throws UsageError.
std::string expand_variables(std::string_view text, const std::string& name, const Environment& known);

}  // namespace rollcall
