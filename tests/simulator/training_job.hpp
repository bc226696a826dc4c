#pragma once

#include <random>

#include "job_logs/dumps/rank_dump.hpp"

// The calls of a made-up training job with tensor, pipeline and data parallelism.

namespace rollcall::simulation {

/// A collective, one send or receive, or a batch of sends and receives that starts and ends as one.
struct JobCall {
    int group = 0;  ///< an index into `TrainingJob::groups`
    std::vector<job_logs::CallShape> shapes;
    bool is_batch = false;
    bool overlaps = false;    ///< the GPU goes on without waiting for it
    bool host_waits = false;  ///< the host reads its result, and so makes no other call until it has ended

    bool is_p2p() const { return shapes.front().peer >= 0; }
};

struct TrainingJob {
    std::vector<job_logs::DumpGroup> groups;  ///< the world first
    std::vector<std::vector<JobCall>> calls;  ///< by rank, in the order in which its host makes them
    int steps = 0;
};

/// Draws a layout of 8 to 128 ranks, a pipeline schedule, and the collectives of a layer and of the optimizer.
TrainingJob draw_training_job(std::mt19937_64& random);

inline int draw_between(std::mt19937_64& random, int least, int most) {
    return least + static_cast<int>(random() % static_cast<std::uint64_t>(most - least + 1));
}

}  // namespace rollcall::simulation
