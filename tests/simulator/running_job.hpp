#pragma once

#include <limits>
#include <optional>

#include "job_logs/culprits/log_evidence.hpp"
#include "simulator/training_job.hpp"

namespace rollcall::simulation {

/// The index of the first call that each part of a rank does not get to, or past.
struct RankStops {
    static constexpr int never = std::numeric_limits<int>::max();

    int host = never;
    int gpu = never;
    int network = never;  ///< that call starts, and never ends on any of its members
};

struct Recording {
    int buffer_entries = 2000;
    bool records_starts = false;  ///< TORCH_NCCL_ENABLE_TIMING
    bool keeps_only_unfinished = false;
};

/// A job that has run until no host and no GPU can go on.
class RunningJob {
public:
    /// A host gets at most `queue_depth` calls ahead of its GPU.
    RunningJob(const TrainingJob& job, std::vector<RankStops> stops, int queue_depth);

    /// The index of the first call that the GPU has not got past.
    int gpu_position(int rank) const { return ranks_[rank].passed; }
    bool has_finished() const;

    /// What PyTorch's Flight Recorder would hold.
    job_logs::RankDump dump(int rank, const Recording& recording) const;
    /// What PyTorch's watchdog would print about the rank's oldest unfinished call, if it has one.
    std::optional<job_logs::WatchdogReport> timeout_report(int rank) const;

private:
    struct CallTimes {
        std::int64_t made = -1;
        std::int64_t started = -1;
        std::int64_t ended = -1;
    };
    struct RankState {
        int made = 0;
        int passed = 0;
        int first_unfinished = 0;
        std::vector<CallTimes> times;
        std::vector<std::vector<int>> matches;  ///< for each call, indices into `matches_`
    };
    /// The calls of several ranks that end together: a collective, or a send and its receive.
    struct Match {
        int missing = 0;  ///< members that have not started it
        const job_logs::CallShape* shape = nullptr;
        bool can_end = true;
    };

    void match_calls();
    bool advance_host(int rank);
    bool advance_gpu(int rank);

    const TrainingJob& job_;
    std::vector<RankStops> stops_;
    int queue_depth_;
    std::vector<RankState> ranks_;
    std::vector<Match> matches_;
    std::int64_t now_ns_ = 1'700'000'000'000'000'000;
};

}  // namespace rollcall::simulation
