#pragma once

#include <array>

#include "compare/changes.hpp"

namespace rollcall {

/// A run's number of hosts and, in a matrix, its layout, test and variant, each in words. Runs that differ in one are
/// no repeats of each other, though one may be compared with the other.
using Arrangement = std::array<std::string, 4>;

/// All that a comparison needs of a run. It is small enough to hold a year of them.
struct TimedRun {
    std::string id;
    Verdict verdict = Verdict::incomplete;
    std::string failure;  ///< the text of its worst finding
    Setup setup;
    /// A run counts once however many cycles it made, since they share its luck. Empty rows are left out.
    std::map<CaseKey, double> times_us;
    RunConditions conditions;
    Arrangement arrangement;
    std::string started;
    /// It is INCOMPLETE only because `--baseline` could not tell its slowdown from noise. Its times are sound.
    bool is_undecided = false;
    std::string accepted_from;  ///< see `baseline_accepted_key`
};

TimedRun timed_run_of(const RunRecord& record);

/// Whether they may be the same set-up, given that a log may not name its GPUs.
bool may_match(const Setup& one, const Setup& other);

}  // namespace rollcall
