#pragma once

#include <string>
#include <vector>

namespace rollcall {

/// Lines of cells.
using Grid = std::vector<std::vector<std::string>>;

/// Aligns the cells in columns. They may hold any text: control characters are escaped.
std::string format_grid(Grid grid);

}  // namespace rollcall
