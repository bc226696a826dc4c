#pragma once

#include "core/records.hpp"
#include "report/model/grid.hpp"

namespace rollcall {

/// A heading, and a line for each. The columns from `first_communicator_figure` on are numbers.
Grid communicator_grid(const std::vector<CommunicatorRow>& rows);
constexpr std::size_t first_communicator_figure = 3;

/// The grid, and how the communicators were made and counted. Empty for a run that tested none.
std::vector<std::string> communicator_lines(const RunRecord& record);

/// The wrong elements in all of them, the world included.
std::int64_t total_wrong(const std::vector<CommunicatorRow>& rows);

}  // namespace rollcall
