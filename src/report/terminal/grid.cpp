#include "report/terminal/grid.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace rollcall {

std::string format_grid(Grid grid) {
    constexpr std::size_t gap = 2;
    std::vector<std::size_t> widths;
    for (auto& cells : grid) {
        widths.resize(std::max(widths.size(), cells.size()));
        for (std::size_t i = 0; i < cells.size(); ++i) {
            cells[i] = one_line(cells[i]);
            widths[i] = std::max(widths[i], cells[i].size());
        }
    }
    std::string text;
    for (auto& cells : grid) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
            if (i + 1 < cells.size()) cells[i].resize(widths[i] + gap, ' ');
            text += cells[i];
        }
        text += '\n';
    }
    return text;
}

std::vector<std::string> wrap_words(const std::string& text, std::size_t width) {
    std::vector<std::string> lines(1);
    for (const std::string& word : split_text(text, ' ')) {
        if (!lines.back().empty() && lines.back().size() + 1 + word.size() > width) lines.emplace_back();
        lines.back() += (lines.back().empty() ? "" : " ") + word;
    }
    return lines;
}

}  // namespace rollcall
