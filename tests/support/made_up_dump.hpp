#pragma once

#include <string>

#include "job_logs/dumps/rank_dump.hpp"

// Writes a dump as PyTorch 2.11 does. A group's index is its `pg_id`, and a call has one tensor of one dimension on
// each side that has a type. The rank is not written: put it in the file's name. Link `made_up_dump`.

namespace rollcall::testing {

/// Each entry gets a stack of `frames` Python frames.
std::string dump_as_pickle(const job_logs::RankDump& dump, int frames = 0);
std::string dump_as_json(const job_logs::RankDump& dump);

}  // namespace rollcall::testing
