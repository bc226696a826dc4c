#pragma once

#include "compare/comparison_findings.hpp"

namespace rollcall {

/// Compares the new runs (`fresh`) with the baseline (`base`), for each set-up and case. No finding means that nothing
/// is slower than the tolerance allows, that no case of the baseline is missing, and that no new run failed.
///
/// The baseline is the runs that passed. If a set-up has none, it is the runs that were only SLOW or INCOMPLETE. It
/// starts at the runs that were last accepted. If its times rose and stayed high, only the runs before the rise count.
/// A run that is on both sides counts on one. With `files`, a SLOW finding gives the command that accepts the slowdown.
Comparison compare_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh,
                        std::optional<double> tolerance_percent = {}, const std::optional<SideFiles>& files = {});

/// Compares a run that has just been measured with the matching runs of a file. SLOW runs are never part of the
/// baseline. If a baseline run has exactly the same cases, the cases that only other runs have are not reported as
/// missing.
Comparison compare_live(std::span<const TimedRun> stored, TimedRun own, std::optional<double> tolerance_percent = {},
                        const std::optional<SideFiles>& files = {});

/// Whether every run is on both sides, which leaves nothing to compare.
bool are_the_same_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh);

/// Reads `10` or `10%`. Throws UsageError.
double parse_tolerance_percent(std::string_view text);

}  // namespace rollcall
