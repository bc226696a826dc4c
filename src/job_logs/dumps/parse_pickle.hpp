#pragma once

#include <string_view>

#include "job_logs/dumps/value_tree.hpp"

namespace rollcall::job_logs {

/// Whether it starts as protocols 2 to 5 do.
bool is_pickle(std::string_view start);

/// Reads plain data only, and runs nothing. The tree points into `bytes`. Throws BadDump.
ValueTree parse_pickle(std::string_view bytes);

}  // namespace rollcall::job_logs
