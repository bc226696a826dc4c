#pragma once

#include "core/records.hpp"

namespace rollcall {

/// Returns a note that names the groups of a split job that are far slower than the others, or an empty string.
///
/// Groups are compared by their slowest rank's busbw at the largest size, and only with groups that have the same kind
/// of path: within one host, or between hosts with as many ranks on each.
std::string slow_groups_note(const std::vector<Row>& rows, const std::vector<Rank>& ranks);

}  // namespace rollcall
