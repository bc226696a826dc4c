#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/records.hpp"

// A condensed run has a run's conclusions without its measurements of each rank, so its size does not depend on the
// number of healthy hosts.

namespace rollcall {

/// The fact that marks a condensed run. Its value is the file with the whole run, relative to the results file's
/// folder.
constexpr const char* condensed_key = "condensed";

/// How many healthy hosts a command needs in order to repeat a fault. fabric_test compares a rail with those of three.
constexpr std::size_t max_partner_hosts = 3;

/// Keeps the `Run`, the findings, the GPU events, the facts of the whole run, and the result rows without their ranks'
/// times and their groups. Of the hosts that a finding names, it keeps the ranks, the blamed parts and the results of
/// `fabric_test`. If there are findings, it keeps the ranks and names of a few other hosts too. It also keeps the first
/// rank of each GPU model. So no count or comparison may be made from its ranks, parts or facts about hosts.
RunRecord condensed(RunRecord record, const std::string& whole_file = "");

bool is_condensed(const RunRecord& record);

/// Empty unless the run is condensed.
std::optional<std::string> whole_file_of(const RunRecord& record);

}  // namespace rollcall
