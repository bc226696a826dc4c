#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall {

/// Environment variables as a value, so that what depends on them stays a pure function.
using Environment = std::map<std::string, std::string, std::less<>>;

Environment current_environment();

/// The variable's value, or "" when it is not set.
std::string value_of(const Environment& environment, std::string_view name);

/// The variable's value, when it is set to a decimal integer.
std::optional<int> integer_of(const Environment& environment, std::string_view name);

/// The variables that may be stored in a results file: those on an allow-list, unless they look like secrets.
Environment shareable_variables(const Environment& environment);

}  // namespace rollcall
