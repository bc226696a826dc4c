#pragma once

#include <map>
#include <span>

#include "programs/replay/part_result.hpp"
#include "workload/workload_plan.hpp"

namespace rollcall::replay {

/// A group's own time for one call: from when its last member starts until its last member ends. It leaves out the wait
/// for a member that another group delayed. Where the clocks leave a doubt, it is too short and not too long.
double own_time_us(std::span<const CallTime> members);

/// For each call of the step, whether the ranks send its times to process 0 in that step. In a large job that is a
/// sample, which has a call of each kind and moves on with every step.
std::vector<bool> calls_to_time(const workload::WorkloadPlan& plan, std::int64_t step, std::size_t max_times = 250'000);

/// Turns the results of the steps into the rows of a period. Its memory does not grow with the number of steps.
class PeriodTally {
public:
    explicit PeriodTally(const workload::WorkloadPlan& plan);

    // These take every process's result for one part.
    void add_wrong_data(const std::vector<PartResult>& results);
    void add_times(const std::vector<PartResult>& results);
    void end_step();

    /// Returns the rows, and starts the next period. At least one step must have ended.
    std::vector<ReplayRow> take_rows(int period);

private:
    /// One time for each step. When there are many, it keeps every second, then every fourth, and so on.
    class Series {
    public:
        void add(double time_us);
        void write_to(ReplayRow& row) const;

    private:
        std::vector<float> kept_us_;
        std::int64_t steps_ = 0;
        std::int64_t stride_ = 1;
        double max_us_ = 0;
    };

    struct GroupTally {
        double sum_us = 0;  ///< of this step's calls
        int calls = 0;
        std::int64_t wrong = 0;
        Series series;
    };

    struct KindTally {
        std::map<int, GroupTally> groups;
        Series series;  ///< the mean over the groups
    };

    int group_of(int kind, int rank) const;
    void add_rows_of(int kind, const ReplayRow& step, std::vector<ReplayRow>& rows) const;

    const workload::WorkloadPlan& plan_;
    std::vector<std::map<int, std::vector<int>>> members_;  ///< by partition, then by group
    double step_us_ = 0;
    Series steps_;
    std::vector<KindTally> kinds_;
};

}  // namespace rollcall::replay
