#pragma once

#include "ranks/process_info.hpp"

namespace rollcall {

// The keys in ProcessInfo::settings that describe the use of a tuning file.
constexpr const char* tuning_digest_key = "tuning_file";      ///< of the lines that the plugin applies
constexpr const char* tuning_problem_key = "tuning_problem";  ///< why the plugin, which was asked for, applies none
constexpr const char* tuning_note_key = "tuning_note";

/// What Rollcall's tuner plugin will do in this process, under those keys. `settings` is from `all_nccl_settings`.
Environment inspect_tuning(const Environment& settings, const Environment& environment);

/// One ERROR for each different text under `key`, naming the hosts that have it.
std::vector<Finding> tuning_findings(const std::vector<ProcessInfo>& processes, const char* key);

}  // namespace rollcall
