#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

/// The first of `choices` that the fewest edits make of `word`, ignoring case. Empty when there is no choice.
std::string nearest_spelling(std::string_view word, const std::vector<std::string>& choices);

}  // namespace rollcall
