#pragma once

#include "compare/case_outcomes.hpp"

namespace rollcall {

/// The cases of a set-up, and the runs that they were judged by.
struct JudgedSetup {
    Sides sides;
    std::vector<ComparedCase> cases;
    bool has_earlier_level = false;  ///< the baseline is only the runs before a rise
};

/// Chooses which of a set-up's runs to hold against which, so that slow runs in the baseline hide nothing. Both sides
/// have runs.
JudgedSetup judge_setup(const Sides& all, double false_alarm, std::optional<double> tolerance_percent);

}  // namespace rollcall
