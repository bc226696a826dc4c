#pragma once

#include "measure/rank_verifier.hpp"
#include "programs/fabric/step.hpp"

namespace rollcall::fabric {

/// Where an end is, for whoever times it out.
struct TesterStatus {
    std::string activity;  ///< to follow "while"
    double stretch_s = 0;  ///< how much longer than the timeout that may rightly take
    StepResult result;     ///< so far
    bool is_last = false;

    static void fields(auto& self, auto&& visit) {
        visit("activity", self.activity);
        visit("stretch_s", self.stretch_s);
        visit("account", self.result);
        visit("is_last", self.is_last);
    }
};

/// Plays one rank's part in experiments, on either back end.
class PairTester {
public:
    /// For one slot.
    static std::uint64_t bytes_needed(std::uint64_t bytes) { return 2 * slot_stride(bytes); }

    PairTester(TesterConfig config, std::function<std::unique_ptr<PairEnd>()> open,
               std::function<void(const TesterStatus&)> on_status);

    /// A failure is part of the account.
    StepResult perform(const StepRequest& request);

private:
    void take_step(const StepRequest& request);
    void report_activity(std::string activity, double stretch_s = 0);
    void prepare_buffers(const StepRequest& request);
    RankVerifier check_for(const StepRequest& request, const Call& call, const Slots& slots, std::uint64_t seed);
    void conclude(RankVerifier& check, const StepRequest& request, std::int64_t calls);
    void enqueue(Operation& operation, const Buffers& buffers);
    void handshake(const StepRequest& request);
    void transfer(const StepRequest& request, int sender);

    TesterConfig config_;
    std::function<std::unique_ptr<PairEnd>()> open_;
    std::function<void(const TesterStatus&)> on_status_;
    std::unique_ptr<PairEnd> end_;
    std::optional<Buffers> buffers_;
    Buffers handshake_buffers_{};
    std::uint64_t handshakes_ = 0;  ///< in this experiment
    TesterStatus status_;
};

}  // namespace rollcall::fabric
