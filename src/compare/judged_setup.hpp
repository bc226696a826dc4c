#pragma once

#include "compare/case_outcomes.hpp"

namespace rollcall {

/// The cases of a set-up, and the runs that they were judged by.
struct JudgedSetup {
    Sides sides;
    std::vector<ComparedCase> cases;
    bool has_earlier_level = false;  ///< the baseline is only the runs before a rise
};

/// Chooses which runs of a set-up to compare, so that slow runs in the baseline do not hide a regression. Both sides
/// must have runs.
JudgedSetup judge_setup(const Sides& all, double false_alarm, std::optional<double> tolerance_percent);

}  // namespace rollcall
