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

/// The data that one rank should have in each call of a row.
struct Expectation {
    Call call;
    int member;
    /// Returns the data pattern of a call. The row's calls are numbered from 0.
    std::function<kernels::Pattern(std::int64_t call_number)> pattern_for;
    std::optional<EarlierCall> previous_row;  ///< the last call of the row before
};

/// Finds out what the first wrong data was, by generating the data that it might have come from. It does not set the
/// mismatch's `rank` or `overrun`.
Mismatch analyse_mismatch(const Expectation& expectation, const kernels::Evidence& evidence);

}  // namespace rollcall
