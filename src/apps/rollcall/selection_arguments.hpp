#pragma once

#include "command.hpp"
#include "login/results/selection.hpp"

namespace rollcall {

/// `--run`, `--test`, `--tag`, `--since` and `--until`, with `prefix` before each name. They write to `selection`.
std::vector<Argument> selection_arguments(Selection& selection, const std::string& prefix = "");

}  // namespace rollcall
