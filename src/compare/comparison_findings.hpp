#pragma once

#include "compare/case_outcomes.hpp"

namespace rollcall {

/// The files of the two sides, for the command that accepts a slower level.
struct SideFiles {
    std::string base;
    std::string fresh;  ///< empty when the new run is not stored
};

/// What the findings of a set-up need beside its cases.
struct SetupRuns {
    Sides compared;
    /// Every run with sound times, oldest first: the whole baseline with its SLOW runs, then the new runs.
    std::vector<const TimedRun*> history;
    std::size_t first_new = 0;       ///< a place in `history`
    bool has_earlier_level = false;  ///< the baseline is only the runs before a rise
    double tolerance_percent = 0;
    std::optional<SideFiles> files;
};

/// Adds the findings and notes for one set-up: what is slower and since when, what is missing, and what the noise
/// hides. Sets `slower_since` and `runs_needed`.
void add_findings(ComparedSetup& compared, const SetupRuns& runs, Comparison& comparison);

/// Turns the findings of slowdowns that cannot be told from noise into notes. Since INCOMPLETE outranks SLOW, such a
/// doubt would otherwise hide a verdict that is sure.
void move_unclear_findings_to_notes(Comparison& comparison);

}  // namespace rollcall
