#pragma once

#include <optional>
#include <span>

#include "core/records.hpp"

// Values that appear both in nccl-tests' table and in its JSON.

namespace rollcall {

/// Groups the rows by line of the table. A line has one row for each placement.
std::vector<std::span<const Row>> lines_of(std::span<const Row> rows);

/// Null when the line lacks that placement.
const Row* placement_in(std::span<const Row> line, bool in_place);

/// A health check may read nothing but these two, so neither is true for a run that did not finish its work.
bool data_is_okay(const Run& run);
/// Empty when the run finished its work with neither a limit nor a baseline.
std::optional<bool> speed_is_okay(const RunRecord& record);

/// INCOMPLETE, ERROR or HUNG: the run found no wrong data, but did not do all that it was asked to.
bool is_unfinished(const Run& run);

int gpus_per_thread(const Run& run);

/// Without the PCI function, as nccl-tests prints it.
std::string short_pci(const Rank& rank);

/// `2026-01-31 12:00:00`, in the local time zone.
std::string local_time(std::int64_t unix_time_s);

}  // namespace rollcall
