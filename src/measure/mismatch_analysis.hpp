#pragma once

#include <functional>

#include "collectives/layout.hpp"
#include "judge/corruption.hpp"
#include "kernels/evidence.hpp"

namespace rollcall {

/// A call, and the data that it was given.
struct EarlierCall {
    Call call;
    kernels::Pattern pattern;
};

/// What one rank's checks of a row should have seen.
struct Expectation {
    Call call;
    int member;
    /// For each of the row's calls, counted from 0.
    std::function<kernels::Pattern(std::int64_t check)> pattern_for;
    std::optional<EarlierCall> previous_row;  ///< its last call
};

/// Works out what the first wrong data was, by making again whatever it might have been. It leaves the mismatch's
/// `rank` and `overrun` alone.
Mismatch analyse_mismatch(const Expectation& expectation, const kernels::Evidence& evidence);

}  // namespace rollcall
