#pragma once

#include "job_logs/steps/rank_record.hpp"

namespace rollcall::job_logs::steps {

/// How a step was found, from the least certain. A `part` is what repeats in a record that is shorter than a step.
enum class StepBasis : std::uint8_t { none, part, whole_record, repetition, marks };

struct RankStep {
    StepBasis basis = StepBasis::none;
    bool may_be_microbatch = false;  ///< the record has lost older calls, and nothing in it shows where a step ends
    std::size_t recorded_calls = 0;
    std::size_t times_seen = 0;
    std::vector<RecordedGroup> groups;  ///< only those that the step uses, in the order of their first calls
    std::vector<RecordedCall> calls;
    std::set<std::string> remarks;
};

/// Ranks that repeat the same calls begin their step at the same one, wherever their records begin and end.
RankStep find_rank_step(RankRecord record);

}  // namespace rollcall::job_logs::steps
