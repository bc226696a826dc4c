#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

/// `ranks 0-3 on node01 and node02`, or only the hosts when `ranks` is empty.
std::string describe_ranks(const std::set<int>& ranks, const std::set<std::string>& hosts);

/// Replaces findings that differ only in their own rank or host with one that lists them, at the place of the first.
/// This is for display: stored findings stay separate, because host lists are built from their `rank` and `host`.
std::vector<Finding> fold_findings(const std::vector<Finding>& findings);

}  // namespace rollcall
