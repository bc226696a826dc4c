#pragma once

#include "compare/timed_run.hpp"

// `rollcall accept` makes a range of runs the new baseline. It adds a fact to the last run that names the first one.

namespace rollcall {

/// Whether `run` has times, and no fault other than its speed.
bool can_be_accepted(const TimedRun& run);

/// Whether two runs have the same set-up and arrangement.
bool are_repeats(const TimedRun& one, const TimedRun& other);

/// Sorts by start time. If any run has no date, the order is left unchanged.
void sort_by_date(std::vector<const TimedRun*>& runs);

/// Returns a changed copy of each run that `rollcall accept` affects. An accepted run counts as passed. An earlier
/// repeat of it loses the cases that the accepted runs have, and keeps the others. `runs` must be sorted by date.
std::map<const TimedRun*, TimedRun> apply_acceptances(std::span<const TimedRun* const> runs);

}  // namespace rollcall
