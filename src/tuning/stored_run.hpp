#pragma once

#include <optional>

#include "core/records.hpp"
#include "tuning/file.hpp"

// What a run of `--tune` recommends, from its record alone.

namespace rollcall {

// Keys of facts. They are stored, so they must not change. A run has the first three only if its search finished.
constexpr const char* tuning_nodes_key = "tuning.nodes";  ///< as NCCL counts them
constexpr const char* tuning_registered_key = "tuning.registered";
constexpr const char* tuning_tolerance_key = "tuning.tolerance_percent";
constexpr const char* tuning_written_key = "tuning.written_to";
constexpr const char* tuning_plugin_key = "tuning.plugin";

/// The run's lines for a tuning file. There are none unless it was a run of `--tune` whose search finished.
std::optional<TunedCase> tuned_case_of(const RunRecord& record);

}  // namespace rollcall
