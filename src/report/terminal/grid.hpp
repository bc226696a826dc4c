#pragma once

#include <string>
#include <vector>

namespace rollcall {

/// Lines of cells.
using Grid = std::vector<std::vector<std::string>>;

/// Aligns the cells in columns. They may hold any text: control characters are escaped.
std::string format_grid(Grid grid);

/// Breaks the text at spaces. Only a single word can make a line longer than `width`.
std::vector<std::string> wrap_words(const std::string& text, std::size_t width);

}  // namespace rollcall
