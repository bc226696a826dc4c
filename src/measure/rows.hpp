#pragma once

#include <algorithm>

#include "judge/corruption.hpp"
#include "measure/plan.hpp"

namespace rollcall {

/// `-a`: how a row's time is chosen from the ranks' times.
enum class Average { first_rank, mean, min, max };

struct MeasureOptions {
    int warmups = 1;
    int iterations = 20;
    int checks = 1;  ///< `-c`: the verification calls that follow the timed loop. With 0, no call is verified.
    Average average = Average::mean;
    std::uint64_t seed = 0;

    bool verifies() const { return checks > 0; }
};

/// The order of a row's calls. With `--check-every`, a graph holds one call, each launch counts as an iteration, and
/// the extra calls of `-c` are not made.
inline CallOrder call_order(const Method& method, const MeasureOptions& options) {
    const std::int64_t launches = std::max(method.graph_launches, 1);
    if (method.checks_every) return {options.warmups, options.iterations * launches};
    return {options.warmups, options.iterations, method.aggregated, launches, options.checks};
}

/// Whether the verification calls of `-c` are made as the timed calls are. NCCL chooses for a group of calls as a
/// whole, and does not always report its choice for a graph.
inline bool verification_shows_choice(const Method& method, const MeasureOptions& options) {
    return call_order(method, options).verification_calls > 0 && method.aggregated == 1 && method.graph_launches == 0;
}

/// What one rank measured for a row. Times are for one call.
struct Sample {
    double time_us = 0;
    double cpu_time_us = 0;
    std::vector<double> iteration_times_us;
    std::vector<Mismatch> mismatches;  ///< one at most
    AlgorithmChoice choice;

    std::int64_t wrong() const { return mismatches.empty() ? 0 : static_cast<std::int64_t>(mismatches[0].wrong); }

    static void fields(auto& self, auto&& visit) {
        visit("t", self.time_us);
        visit("c", self.cpu_time_us);
        visit("i", self.iteration_times_us);
        visit("m", self.mismatches);
        AlgorithmChoice::fields(self.choice, visit);
    }
};

/// Makes a row from each rank's time for one call. The row is marked as not verified.
Row make_row(const Call& call, std::vector<double> rank_times_us, Average average);

/// Makes the job's row from every rank's sample. In a split job, the size is that of the first group and the time is
/// taken over all ranks.
Row make_row(const Plan& plan, const Point& point, bool in_place, const std::vector<Group>& groups,
             const std::vector<Sample>& samples, const MeasureOptions& options);

/// A `#` line for each rank of the first group: what it sent and received in an alltoallv, and how fast.
std::string format_traffic(const Call& call, double time_us);

}  // namespace rollcall
