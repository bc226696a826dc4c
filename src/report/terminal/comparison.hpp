#pragma once

#include "compare/result.hpp"

namespace rollcall {

/// For each set-up, what changed and a table for each sweep. The verdict comes last, where a terminal shows it.
std::string format_comparison(const Comparison& comparison);

std::string format_comparison_json(const Comparison& comparison);

/// `slower`, `same`, ...
std::string_view name_of(CaseOutcome outcome);

/// `transport`, `version`, ...
std::string_view name_of(Change::Kind kind);

}  // namespace rollcall
