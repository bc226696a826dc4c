#pragma once

#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

/// The result of `--tune`: the gain by range of size, and how to use the file. It is empty unless the search finished.
std::vector<std::string> tuning_closing_lines(const RunRecord& record);

}  // namespace rollcall
