#include "simulator/hang_simulator.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "simulator/running_job.hpp"

namespace rollcall::simulation {
namespace {

/// A job with its faults.
class FaultyJob {
public:
    explicit FaultyJob(std::mt19937_64& random)
        : job(draw_training_job(random)), stops(job.calls.size()), random_(random), step_(draw_between(random, 1, 2)) {}

    void inject(HangFault fault) {
        if (fault == HangFault::none) return;
        if (fault != HangFault::two_faults) return inject_one(fault);
        while (faulty_at.size() < 2) inject_one(random_() % 2 == 0 ? HangFault::host_stops : HangFault::process_dies);
    }

    TrainingJob job;
    std::vector<RankStops> stops;
    std::map<int, int> faulty_at;  ///< for each faulty rank, the index of the call
    std::set<int> dead;

private:
    void inject_one(HangFault fault) {
        const int rank = draw_between(random_, 0, static_cast<int>(job.calls.size()) - 1);
        if (faulty_at.contains(rank)) return;
        std::vector<JobCall>& calls = job.calls[rank];
        const int step_calls = static_cast<int>(calls.size()) / job.steps;
        const bool needs_collective = fault >= HangFault::other_size && fault <= HangFault::skipped_call;
        int at = 0;
        do {
            at = step_ * step_calls + draw_between(random_, 0, step_calls - 1);
        } while (needs_collective && calls[at].is_p2p());
        if (fault != HangFault::network_stalls) faulty_at[rank] = at;

        job_logs::CallShape& shape = calls[at].shapes.front();
        switch (fault) {
            case HangFault::process_dies: dead.insert(rank); [[fallthrough]];
            case HangFault::host_stops: stops[rank].host = at; break;
            case HangFault::gpu_fails:
                // The error reaches the host at the latest when it would make the step's last call.
                stops[rank].host = std::min(at + draw_between(random_, 0, 3), (step_ + 1) * step_calls - 1);
                [[fallthrough]];
            case HangFault::gpu_stalls: stops[rank].gpu = at; break;
            case HangFault::other_size:
                shape.input_count *= 2;
                shape.output_count *= 2;
                break;
            case HangFault::other_type: shape.input_type = shape.output_type = "Half"; break;
            case HangFault::other_call: shape.name = "broadcast"; break;
            case HangFault::skipped_call: calls.erase(calls.begin() + at); break;
            default: stops[rank].network = at;
        }
    }

    std::mt19937_64& random_;
    int step_;
};

HangTrials run_hang_trial(HangFault fault, JobFiles files, std::uint64_t seed, const DumpAnalysis& analyse) {
    std::mt19937_64 random(seed);
    FaultyJob faulty(random);
    faulty.inject(fault);
    const RunningJob running(faulty.job, faulty.stops, 8 << draw_between(random, 0, 5));
    if (running.has_finished() != (fault == HangFault::none))
        throw std::logic_error("a simulated job must hang if it has a fault, and only then");

    const Recording recording{.buffer_entries = random() % 3 == 0 ? 150 : 2000,
                              .records_starts = random() % 4 == 0 || fault == HangFault::gpu_stalls,
                              .keeps_only_unfinished = random() % 4 == 0};
    std::vector<job_logs::RankDump> dumps;
    job_logs::LogEvidence output;
    for (int rank = 0; rank < std::ssize(faulty.job.calls); ++rank) {
        if (faulty.dead.contains(rank)) continue;
        dumps.push_back(running.dump(rank, recording));
        const auto report = running.timeout_report(rank);
        if (report && files == JobFiles::dumps_and_output) output.watchdog_reports.push_back(*report);
    }
    std::ranges::shuffle(dumps, random);
    const std::vector<int> blamed = analyse(dumps, output);

    HangTrials result{.trials = 1};
    for (const auto& [rank, at] : faulty.faulty_at) {
        if (fault == HangFault::two_faults && running.gpu_position(rank) < at) continue;
        ++result.culprits;
        result.named += static_cast<int>(std::ranges::count(blamed, rank) > 0);
    }
    result.with_innocent =
        static_cast<int>(std::ranges::any_of(blamed, [&](int rank) { return !faulty.faulty_at.contains(rank); }));
    if (result.named < result.culprits || result.with_innocent > 0) result.failed_seeds = {seed};
    return result;
}

}  // namespace

HangTrials& HangTrials::operator+=(const HangTrials& more) {
    trials += more.trials;
    culprits += more.culprits;
    named += more.named;
    with_innocent += more.with_innocent;
    failed_seeds.insert(failed_seeds.end(), more.failed_seeds.begin(), more.failed_seeds.end());
    return *this;
}

HangTrials run_hang_trials(HangFault fault, JobFiles files, int trials, std::uint64_t seed,
                           const DumpAnalysis& analyse) {
    HangTrials total;
    for (int trial = 0; trial < trials; ++trial) total += run_hang_trial(fault, files, seed + trial, analyse);
    return total;
}

}  // namespace rollcall::simulation
