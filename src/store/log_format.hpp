#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

// A row log is a series of entries: a length (8 bytes) and a CRC-32 (4 bytes), both little-endian, then that many
// bytes, which are a letter for the kind of entry and its CBOR.

namespace rollcall::store {

std::string start_entry(const RunRecord& so_far);
std::string progress_entry(const std::vector<Row>& rows, const std::vector<Finding>& findings);
/// Rounds and periods have their own kinds of entry, so that a version which does not know them leaves the log alone.
std::string round_entry(const std::vector<ExperimentRow>& round);
std::string period_entry(const std::vector<ReplayRow>& period);
std::string tuning_entry(const std::vector<TuningRow>& rows);
std::string gpu_event_entry(const GpuEvent& event);
/// Replaces the burn rows and the telemetry of all earlier entries.
std::string burn_entry(const std::vector<BurnRow>& rows, const std::vector<TelemetrySample>& telemetry);
std::string whole_entry(const RunRecord& whole);

/// Ends the log of a job that will not publish, so that other jobs can store its run at once.
std::string handover_entry();

struct LogContents {
    std::optional<RunRecord> record;  ///< empty when not even the first entry is whole
    bool whole = false;
    bool handed_over = false;
    bool understood = true;  ///< false for the log of a later version
};

/// The run that the entries describe, up to the first entry that is incomplete or damaged.
LogContents decode_log(std::string_view log);

}  // namespace rollcall::store
