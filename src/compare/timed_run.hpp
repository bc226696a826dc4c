#pragma once

#include <array>

#include "compare/changes.hpp"

namespace rollcall {

/// A run's number of hosts and, in a matrix, its layout, test and variant, each as text. Runs that differ in one of
/// these are not repeats of each other, but one may still be compared with the other.
using Arrangement = std::array<std::string, 4>;

/// The parts of a run that a comparison needs. It is small, so that a year of runs fits in memory.
struct TimedRun {
    std::string id;
    Verdict verdict = Verdict::incomplete;
    std::string failure;  ///< the text of its worst finding
    Setup setup;
    /// The median over the run's cycles, since cycles are not independent samples. Empty rows are left out. For
    /// `burn_test` it is a rate, as `invert_rate` gives it.
    std::map<CaseKey, double> times_us;
    std::map<CaseKey, AlgorithmChoice> choices;  ///< of the cases for which it is known
    RunConditions conditions;
    Arrangement arrangement;
    std::string started;
    /// The run is INCOMPLETE only because its slowdown under `--baseline` could be noise. Its times are valid.
    bool is_undecided = false;
    std::string accepted_from;  ///< see `baseline_accepted_key`
};

TimedRun timed_run_of(const RunRecord& record);

/// Whether two set-ups may be the same. A log may not name its GPU model.
bool may_match(const Setup& one, const Setup& other);

}  // namespace rollcall
