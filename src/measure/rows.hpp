#pragma once

#include <algorithm>

#include "judge/corruption.hpp"
#include "measure/plan.hpp"

namespace rollcall {

/// `-a`: whose time a row reports.
enum class Average { first_rank, mean, min, max };

struct MeasureOptions {
    int warmups = 1;
    int iterations = 20;
    int checks = 1;
    Average average = Average::mean;
    std::uint64_t seed = 0;

    bool verifies() const { return checks > 0; }
};

/// With `--check-every` a graph holds one call, so its launches are the iterations, and no checks follow.
inline CallOrder call_order(const Method& method, const MeasureOptions& options) {
    const std::int64_t launches = std::max(method.graph_launches, 1);
    if (method.checks_every) return {options.warmups, options.iterations * launches};
    return {options.warmups, options.iterations, method.aggregated, launches, options.checks};
}

/// What one rank measured for a row. Times are for one call.
struct Sample {
    double time_us = 0;
    double cpu_time_us = 0;
    std::vector<double> iteration_times_us;
    std::vector<Mismatch> mismatches;  ///< one at most

    std::int64_t wrong() const { return mismatches.empty() ? 0 : static_cast<std::int64_t>(mismatches[0].wrong); }

    static void fields(auto& self, auto&& visit) {
        visit("t", self.time_us);
        visit("c", self.cpu_time_us);
        visit("i", self.iteration_times_us);
        visit("m", self.mismatches);
    }
};

/// A row from some ranks' times for one call. It has not been checked.
Row make_row(const Call& call, std::vector<double> rank_times_us, Average average);

/// The job's row, from every rank's sample. In a split job, its size is the first group's and its time is over all.
Row make_row(const Plan& plan, const Point& point, bool in_place, const std::vector<Group>& groups,
             const std::vector<Sample>& samples, const MeasureOptions& options);

/// A `#` line for each rank of the first group: what it sent and received in an alltoallv, and how fast.
std::string format_traffic(const Call& call, double time_us);

}  // namespace rollcall
