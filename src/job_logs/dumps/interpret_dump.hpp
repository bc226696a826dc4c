#pragma once

#include "job_logs/dumps/rank_dump.hpp"
#include "job_logs/dumps/value_tree.hpp"

namespace rollcall::job_logs {

/// All but the rank and the file. Throws BadDump.
RankDump interpret_dump(const ValueTree& tree);

}  // namespace rollcall::job_logs
