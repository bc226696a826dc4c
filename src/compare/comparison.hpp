#pragma once

#include "compare/comparison_findings.hpp"

namespace rollcall {

/// Holds `fresh` against `base`, for each set-up and case. No finding means that nothing is slower than the tolerance
/// allows, that nothing of the baseline is missing, and that no new run failed.
///
/// The baseline is the runs that passed, or for a set-up without any, those that were only SLOW or INCOMPLETE. It
/// starts at the runs that were last accepted. Where its times rose and stayed high, only the runs before the rise
/// count. A run that is on both sides counts on one. With `files`, a SLOW finding says how to accept the new level.
Comparison compare_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh,
                        std::optional<double> tolerance_percent = {}, const std::optional<SideFiles>& files = {});

/// The same for a run that has just been measured, against a file of any runs. SLOW runs never count. If a run that
/// counts made the same sweep, what only others have is not missing.
Comparison compare_live(std::span<const TimedRun> stored, TimedRun own, std::optional<double> tolerance_percent = {},
                        const std::optional<SideFiles>& files = {});

/// Whether every run is on both sides, which leaves nothing to compare.
bool are_the_same_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh);

/// Reads `10` or `10%`. Throws UsageError.
double parse_tolerance_percent(std::string_view text);

}  // namespace rollcall
