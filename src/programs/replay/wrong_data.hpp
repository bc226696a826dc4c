#pragma once

#include <set>
#include <tuple>

#include "programs/replay/part_result.hpp"
#include "workload/workload_plan.hpp"

namespace rollcall::replay {

/// `the allreduce of line 7 (call 3 of 40) in group tp (ranks 2-3)`, for the group that `rank` is in. With a negative
/// `rank`, it gives only the name of the groups.
std::string describe_call(const workload::WorkloadPlan& plan, int call, int rank);

/// Words the wrong data of each part as CORRUPT findings. A fault that persists would fill the screen, so a rank's
/// wrong data is reported only once for each collective in each of its groups.
class WrongDataJudge {
public:
    /// `order` names the steps.
    WrongDataJudge(const workload::WorkloadPlan& plan, const CallOrder& order, std::string repeat_command)
        : plan_(plan), order_(order), repeat_command_(std::move(repeat_command)) {}

    /// Takes every process's result for one part.
    std::vector<Finding> judge(const std::vector<PartResult>& results);

private:
    std::vector<Finding> judge_call(int call, const std::vector<Mismatch>& mismatches);
    std::vector<Finding> judge_alignment(const std::vector<PartResult>& results);

    const workload::WorkloadPlan& plan_;
    CallOrder order_;
    std::string repeat_command_;
    std::set<std::tuple<int, std::string, int>> reported_;  ///< partition, collective and rank
    std::size_t findings_ = 0;
    bool has_reported_alignment_ = false;
};

}  // namespace rollcall::replay
