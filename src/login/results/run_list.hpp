#pragma once

#include "login/results/selection.hpp"

namespace rollcall {

/// The table of `rollcall show`, with a line for each selected run. Throws UsageError.
std::string list_runs(const std::string& file, const Selection& selection);

}  // namespace rollcall
