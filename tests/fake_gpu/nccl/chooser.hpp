#pragma once

#include "nccl/cost_model.hpp"
#include "nccl/enabled.hpp"
#include "nccl/fault.hpp"
#include "nccl/tuner.hpp"

namespace fake_gpu {

/// Whether NCCL chooses an algorithm for it. An empty call and one on a single rank never get that far.
bool has_algorithm(const Signature& call, int ranks);

/// Chooses algorithms, protocols and channels as enqueue.cc of NCCL does when a group ends.
class Chooser {
public:
    Chooser(const CommunicatorFacts& facts, const Links& links, const CostModel& model);

    void choose(std::span<QueuedCall> group) const;

private:
    using Calls = std::span<Call* const>;

    void choose_together(Calls calls, int pipelined) const;
    Choice cheapest(const Signature& call, CostTable& table) const;
    int own_channels(const Signature& call) const;
    void share_channels(Calls calls) const;
    double true_us(const Signature& call) const;
    void log(const Call& call, int first_channel) const;

    CommunicatorFacts facts_;
    const CostModel& model_;
    int channels_;
    Tuner tuner_;
    Enabled enabled_;
};

}  // namespace fake_gpu
