#pragma once

#include <optional>
#include <string>

#include "job_logs/dumps/dump_limits.hpp"

namespace rollcall::job_logs {

/// The rank in a name such as `rank_3`, `_dump_12` or `nccl_trace_rank_7.json.gz`: the number after `rank`, or else the
/// number that ends the name, before its extensions. Empty if there is none, or if two numbers could be the rank.
std::optional<int> rank_in_file_name(const std::string& path);

}  // namespace rollcall::job_logs
