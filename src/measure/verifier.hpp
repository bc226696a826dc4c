#pragma once

#include "measure/rank_verifier.hpp"
#include "measure/rows.hpp"

namespace rollcall {

/// Fills and verifies the calls of all of one lane's ranks in one row, a batch at a time, and counts them.
class Verifier {
public:
    /// `checks` has one for each of the lane's ranks. Writes the guards.
    Verifier(Communicator& communicator, std::vector<RankVerifier> checks);

    /// Both only queue their work. The calls are numbered from `first_call` in the row, and use the slots from 0.
    void fill(std::int64_t first_call, std::int64_t calls);
    void verify(std::int64_t first_call, std::int64_t calls);

    /// Whether a call of this row has failed, of those whose verification has run.
    bool has_failed() const { return failed_verifications() != failed_before_; }
    std::int64_t verified_calls() const { return verified_calls_; }
    /// What the rank's last verified call gave, which the next row may receive as stale data.
    EarlierCall last_call(int local) const;

    /// Waits, and adds to each rank's sample what was wrong.
    void finish(std::vector<Sample>& samples);

private:
    std::uint64_t failed_verifications() const;

    Communicator& communicator_;
    std::vector<RankVerifier> checks_;
    std::uint64_t failed_before_;
    std::int64_t verified_calls_ = 0;
    std::int64_t last_call_ = 0;
};

}  // namespace rollcall
