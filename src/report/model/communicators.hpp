#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A row of column titles, then one row for each communicator. Columns from `first_communicator_figure` on are numbers.
std::vector<std::vector<std::string>> communicator_grid(const std::vector<CommunicatorRow>& rows);
constexpr std::size_t first_communicator_figure = 3;

/// The wrong elements in all communicators, the world included.
std::int64_t total_wrong(const std::vector<CommunicatorRow>& rows);

}  // namespace rollcall
