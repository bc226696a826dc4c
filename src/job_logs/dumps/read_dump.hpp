#pragma once

#include <istream>
#include <string>
#include <string_view>

#include "job_logs/dumps/dump_limits.hpp"
#include "job_logs/dumps/rank_dump.hpp"

namespace rollcall::job_logs {

/// How much of a file `looks_like_dump` needs.
constexpr std::size_t dump_start_bytes = 4096;

/// Whether a file with this start, after gzip is undone, is a Flight Recorder dump as JSON, or any pickle.
bool looks_like_dump(std::string_view start);

/// Reads the dump that consists of `start` and then `rest`, and sets its `file` and its `rank`. Throws a UsageError
/// that names `file` if the dump is damaged or past a limit, or if its rank cannot be told. Several threads may call
/// it.
RankDump read_dump(std::istream& rest, const std::string& file, std::string_view start = {});

}  // namespace rollcall::job_logs
