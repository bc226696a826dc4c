#pragma once

#include <map>
#include <set>
#include <span>

#include "compare/result.hpp"

namespace rollcall {

/// What a run ran with, less what changes with every job.
struct RunConditions {
    /// For each key its values, and for each of those the hosts that had it: none when all did.
    std::map<std::string, std::map<std::string, std::set<std::string>>> values;
    std::set<std::string> hosts;
    /// Whether a variable that is not among the values was unset. An imported log does not say.
    bool knows_variables = false;
};

RunConditions conditions_of(const RunRecord& record);

/// What differs between the sides, by kind and key. What one side did not record is no change.
std::vector<Change> changes_between(std::span<const RunConditions* const> base,
                                    std::span<const RunConditions* const> fresh);

}  // namespace rollcall
