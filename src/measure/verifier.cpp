#include "measure/verifier.hpp"

namespace rollcall {

Verifier::Verifier(Communicator& communicator, std::vector<RankVerifier> rank_verifiers)
    : communicator_(communicator), rank_verifiers_(std::move(rank_verifiers)), failed_before_(failed_verifications()) {
    for (RankVerifier& verifier : rank_verifiers_) verifier.write_guards();
}

void Verifier::fill(std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t slot = 0; slot < calls; ++slot) {
        for (RankVerifier& verifier : rank_verifiers_) verifier.fill_buffers(first_call + slot, slot);
    }
}

void Verifier::verify(std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t slot = 0; slot < calls; ++slot) {
        for (RankVerifier& verifier : rank_verifiers_) verifier.verify_buffers(first_call + slot, slot);
    }
    verified_calls_ += calls;
    last_call_ = first_call + calls - 1;
}

EarlierCall Verifier::last_call(int local) const {
    const Expectation& expectation = rank_verifiers_[local].expectation();
    return {expectation.call, expectation.pattern_for(last_call_)};
}

void Verifier::finish(std::vector<Sample>& samples) {
    for (int local = 0; local < std::ssize(rank_verifiers_); ++local) {
        Mismatch mismatch =
            rank_verifiers_[local].finish().value_or(Mismatch{.rank = communicator_.comm_ranks()[local].rank});
        mismatch.in_alignment = communicator_.take_alignment_error(local);
        if (mismatch.in_alignment && mismatch.wrong == 0) mismatch.wrong = 1;
        if (mismatch.wrong > 0) samples[local].mismatches = {mismatch};
    }
}

std::uint64_t Verifier::failed_verifications() const {
    std::uint64_t failed = 0;
    for (int local = 0; local < std::ssize(rank_verifiers_); ++local)
        failed += communicator_.stream(local).failed_verifications();
    return failed;
}

}  // namespace rollcall
