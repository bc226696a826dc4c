#pragma once

#include "compare/result.hpp"

namespace rollcall {

/// For each set-up, what changed and a table for each sweep. The verdict comes last, where a terminal shows it.
std::string format_comparison(const Comparison& comparison);

std::string format_comparison_json(const Comparison& comparison);

}  // namespace rollcall
