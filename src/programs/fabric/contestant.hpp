#pragma once

#include "measure/rank_verifier.hpp"
#include "programs/fabric/duty.hpp"

namespace rollcall::experiments {

/// Where an end is, for whoever times it out.
struct Bulletin {
    std::string activity;  ///< to follow "while"
    double stretch_s = 0;  ///< how much longer than the timeout that may rightly take
    Account account;       ///< so far
    bool is_last = false;

    static void fields(auto& self, auto&& visit) {
        visit("activity", self.activity);
        visit("stretch_s", self.stretch_s);
        visit("account", self.account);
        visit("is_last", self.is_last);
    }
};

/// Plays one rank's part in experiments, on either back end.
class Contestant {
public:
    /// For one slot.
    static std::uint64_t bytes_needed(std::uint64_t bytes) { return 2 * slot_stride(bytes); }

    Contestant(Terms terms, std::function<std::unique_ptr<PairEnd>()> open, std::function<void(const Bulletin&)> tell);

    /// A failure is part of the account.
    Account perform(const Duty& duty);

private:
    void take_step(const Duty& duty);
    void announce(std::string activity, double stretch_s = 0);
    void get_ready(const Duty& duty);
    RankVerifier check_for(const Duty& duty, const Call& call, const Slots& slots, std::uint64_t seed);
    void conclude(RankVerifier& check, const Duty& duty, std::int64_t calls);
    void enqueue(Operation& operation, const Buffers& buffers);
    void greet(const Duty& duty);
    void transfer(const Duty& duty, int sender);

    Terms terms_;
    std::function<std::unique_ptr<PairEnd>()> open_;
    std::function<void(const Bulletin&)> tell_;
    std::unique_ptr<PairEnd> end_;
    std::optional<Buffers> buffers_;
    Buffers greeting_buffers_{};
    std::uint64_t greetings_ = 0;  ///< in this experiment
    Bulletin bulletin_;
};

}  // namespace rollcall::experiments
