#pragma once

#include <string>
#include <string_view>

// Host names, tags and log text may hold any bytes. These functions escape them, and return valid UTF-8.

namespace rollcall::reports {

/// Writes each byte that is not part of a UTF-8 character as `\xff`.
std::string valid_utf8(std::string_view text);

/// Like `valid_utf8`, but also escapes characters that break or reorder a line, or that XML forbids.
std::string printable(std::string_view text);

/// For HTML or XML, in text or between quotes. `text` must already be printable.
std::string html_text(std::string_view text);

/// For a paragraph, a heading or a table's cell.
std::string markdown_text(std::string_view text);

/// Adds quotes where needed, and `'` before anything that a spreadsheet would take for a formula.
std::string csv_text(std::string_view text);

/// For the value of a Prometheus label.
std::string label_text(std::string_view text);

}  // namespace rollcall::reports
