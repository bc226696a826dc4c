#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A preflight's inventory, its groups of identical hosts, and its checks. Empty for any other run.
std::vector<std::string> host_check_lines(const RunRecord& record);

}  // namespace rollcall
