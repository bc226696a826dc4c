#pragma once

#include <string>
#include <vector>

#include "core/records.hpp"

// What `replay_test` prints, without the `#` that starts each line.

namespace rollcall {

/// The workload, its layout and the load, for the header.
std::string replay_settings_line(const RunRecord& record);

/// The time of the step in one of a run's several periods.
std::string replay_period_line(const ReplayRow& step);

/// The time of the step, and a table of the kinds of call. Empty for a run without replay rows.
std::vector<std::string> replay_closing_lines(const RunRecord& record);

}  // namespace rollcall
