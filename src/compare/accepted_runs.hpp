#pragma once

#include "compare/timed_run.hpp"

// `rollcall accept` makes a range of runs the new baseline. It gives the last of them a fact that names the first.

namespace rollcall {

/// Whether `run` has times, and no fault other than its speed.
bool can_be_accepted(const TimedRun& run);

/// Whether they have the same set-up and arrangement.
bool are_repeats(const TimedRun& one, const TimedRun& other);

/// Sorts by start time. Where a run has no date, the order in which they were stored stands.
void sort_by_date(std::vector<const TimedRun*>& runs);

/// For each of `runs` that an acceptance changes, the run as a baseline must use it. An accepted run counts as passed.
/// An earlier repeat of it loses the cases that the accepted runs have, and keeps the others. `runs` are sorted by
/// date.
std::map<const TimedRun*, TimedRun> apply_acceptances(std::span<const TimedRun* const> runs);

}  // namespace rollcall
