#pragma once

#include "compare/case_outcomes.hpp"

namespace rollcall {

/// Gives each case the choice that NCCL made on each side: that of most of the runs that recorded one, or else the
/// parts that they all share.
void add_choices(const Sides& sides, std::vector<ComparedCase>& cases);

/// One change for each pair of choices, before and after. A choice that one side did not record is not a change.
std::vector<Change> choice_changes(const std::vector<ComparedCase>& cases);

}  // namespace rollcall
