#pragma once

#include <filesystem>
#include <string>

#include "runner/flags.hpp"

// The flag `--tune`, and the conditions under which a run can be tuned.

namespace rollcall {

/// In `TestOptions::own`, if `--tune` was given.
struct TuneOptions {
    std::filesystem::path file;
    double tolerance_percent = 5;
};

Flag tune_flag();

/// Does nothing without `--tune`. Throws UsageError for flags that conflict with it.
void validate_tuning(TestOptions& options);

/// Why this process's NCCL cannot be tuned, or cannot be tuned safely, as a whole message; empty if it can.
std::string why_nccl_is_untunable(const std::string& version, const Environment& settings);

}  // namespace rollcall
