#pragma once

#include <map>
#include <set>
#include <span>

#include "compare/result.hpp"

namespace rollcall {

/// The versions, settings and hosts of a run, without the values that differ in every job.
struct RunConditions {
    /// Maps each key to its values, and each value to the hosts that had it. The set of hosts is empty if all had it.
    std::map<std::string, std::map<std::string, std::set<std::string>>> values;
    std::set<std::string> hosts;
    /// Whether a variable that is not among the values was unset. An imported log does not say.
    bool knows_variables = false;
};

RunConditions conditions_of(const RunRecord& record);

/// Returns what differs between the sides, sorted by kind and key. A value that one side did not record is not a
/// change.
std::vector<Change> changes_between(std::span<const RunConditions* const> base,
                                    std::span<const RunConditions* const> fresh);

}  // namespace rollcall
