#include "measure/verifier.hpp"

namespace rollcall {

Verifier::Verifier(Lane& lane, std::vector<Check> checks)
    : lane_(lane), checks_(std::move(checks)), failed_before_(failed_checks()) {
    for (Check& check : checks_) check.post_guards();
}

void Verifier::fill(std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t slot = 0; slot < calls; ++slot) {
        for (Check& check : checks_) check.set_stage(first_call + slot, slot);
    }
}

void Verifier::verify(std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t slot = 0; slot < calls; ++slot) {
        for (Check& check : checks_) check.inspect(first_call + slot, slot);
    }
    verified_calls_ += calls;
    last_call_ = first_call + calls - 1;
}

EarlierCall Verifier::last_call(int local) const {
    const Scene& scene = checks_[local].scene();
    return {scene.call, scene.pattern_for(last_call_)};
}

void Verifier::conclude(std::vector<Sample>& samples) {
    for (int local = 0; local < std::ssize(checks_); ++local) {
        Mismatch mismatch = checks_[local].conclude().value_or(Mismatch{.rank = lane_.places()[local].rank});
        mismatch.in_alignment = lane_.take_alignment_error(local);
        if (mismatch.in_alignment && mismatch.wrong == 0) mismatch.wrong = 1;
        if (mismatch.wrong > 0) samples[local].mismatches = {mismatch};
    }
}

std::uint64_t Verifier::failed_checks() const {
    std::uint64_t failed = 0;
    for (int local = 0; local < std::ssize(checks_); ++local) failed += lane_.failed_checks(local);
    return failed;
}

}  // namespace rollcall
