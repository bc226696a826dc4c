#pragma once

#include <string_view>

#include "job_logs/dumps/value_tree.hpp"

namespace rollcall::job_logs {

/// `text` is UTF-8. Throws BadDump.
ValueTree parse_json(std::string_view text);

}  // namespace rollcall::job_logs
