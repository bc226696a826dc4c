#pragma once

#include "compare/case_outcomes.hpp"

namespace rollcall {

/// The files of the baseline and of the new runs, for the commands that findings suggest.
struct SideFiles {
    std::string base;
    std::string fresh;  ///< empty when the new run is not stored
};

/// The runs of one set-up, as its findings need them.
struct SetupRuns {
    Sides compared;
    /// Every run with valid times, oldest first: the whole baseline with its SLOW runs, then the new runs.
    std::vector<const TimedRun*> history;
    std::size_t first_new = 0;       ///< an index into `history`
    bool has_earlier_level = false;  ///< the baseline is only the runs before a rise
    double tolerance_percent = 0;
    std::optional<SideFiles> files;
};

/// Adds the findings and notes for one set-up: what is slower and since when, what is missing, and what the noise
/// hides. Sets `slower_since` and `runs_needed`.
void add_findings(ComparedSetup& compared, const SetupRuns& runs, Comparison& comparison);

/// Turns the findings of slowdowns that could be noise into notes. INCOMPLETE is more severe than SLOW, so such a
/// finding would otherwise hide a SLOW verdict.
void move_unclear_findings_to_notes(Comparison& comparison);

}  // namespace rollcall
