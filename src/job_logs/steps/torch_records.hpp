#pragma once

#include <istream>

#include "job_logs/dumps/rank_dump.hpp"
#include "job_logs/steps/rank_record.hpp"

namespace rollcall::job_logs::steps {

RankRecord record_of_dump(const RankDump& dump);

/// Its memory grows only with the collectives. Throws UsageError.
RankRecord read_kineto_trace(std::istream& bytes, const std::string& file);

}  // namespace rollcall::job_logs::steps
