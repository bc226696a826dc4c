#pragma once

#include <string>

#include "history/history.hpp"

namespace rollcall {

/// A table of the hosts, and under it a summary, which a terminal still shows when the table is long. The last column
/// is wrapped, so that a line has at most 120 characters.
std::string format_history(const History& history);

}  // namespace rollcall
