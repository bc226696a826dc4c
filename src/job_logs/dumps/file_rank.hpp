#pragma once

#include <optional>
#include <string>

namespace rollcall::job_logs {

/// One more than the highest rank that is believed. A larger number in a name is a date or a job's number.
constexpr int most_dump_ranks = 1 << 20;

/// The rank in a name such as `rank_3`, `_dump_12` or `nccl_trace_rank_7.json.gz`: the number after `rank`, or else the
/// number that ends the name, before its extensions. Empty if there is none, or if two numbers could be the rank.
std::optional<int> rank_in_file_name(const std::string& path);

}  // namespace rollcall::job_logs
