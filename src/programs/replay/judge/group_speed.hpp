#pragma once

#include <optional>

#include "core/records.hpp"
#include "programs/replay/judge/surroundings.hpp"

namespace rollcall::replay {

struct GroupJudgement {
    std::vector<Finding> findings;
    std::vector<std::string> notes;  ///< what was not judged
    std::vector<Fact> facts;         ///< to be stored with the run
};

/// Compares each group with its peers: the groups of that name that make the same kind of call, and have the same size,
/// GPU models, spread over hosts and surroundings. It reads the ranks, the parts and the replay rows of all periods.
/// `tolerance_percent` is how much slower a group may always be. `surroundings` is by rank.
GroupJudgement judge_groups(const RunRecord& record, std::optional<double> tolerance_percent,
                            const std::vector<Surroundings>& surroundings = {});

}  // namespace rollcall::replay
