#pragma once

#include "measure/rank_verifier.hpp"
#include "measure/rows.hpp"

namespace rollcall {

/// Fills and verifies the buffers of all of one thread's ranks during one row, and counts the verified calls.
class Verifier {
public:
    /// `rank_verifiers` has one entry for each local rank. The constructor writes the guards.
    Verifier(Communicator& communicator, std::vector<RankVerifier> rank_verifiers);

    /// `fill` and `verify` only enqueue their work. They take `calls` calls, of which the first has the number
    /// `first_call` in the row and uses slot 0.
    void fill(std::int64_t first_call, std::int64_t calls);
    void verify(std::int64_t first_call, std::int64_t calls);

    /// Whether any verification that has run in this row has found wrong data.
    bool has_failed() const { return failed_verifications() != failed_before_; }
    std::int64_t verified_calls() const { return verified_calls_; }
    /// The rank's last verified call. Its data may show up in the next row as stale data.
    EarlierCall last_call(int local) const;

    /// Waits, and adds each rank's wrong data to its sample.
    void finish(std::vector<Sample>& samples);

private:
    std::uint64_t failed_verifications() const;

    Communicator& communicator_;
    std::vector<RankVerifier> rank_verifiers_;
    std::uint64_t failed_before_;  ///< the streams' count of failed verifications when this row began
    std::int64_t verified_calls_ = 0;
    std::int64_t last_call_ = 0;
};

}  // namespace rollcall
