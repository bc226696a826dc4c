#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A line for each of up to 64 findings. Of more, the worst kinds come first, and those that differ only in their
/// hosts and figures get two examples and a line for the ranks and hosts of the rest.
std::vector<std::string> finding_lines(const std::vector<Finding>& findings, const std::string& run_id);

}  // namespace rollcall
