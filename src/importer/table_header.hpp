#pragma once

#include <optional>
#include <string_view>

#include "importer/logged_run.hpp"

// The `#` lines above a table. Each function takes what follows the line's first word or words.

namespace rollcall {

/// `0.1.0 run 20260131-120000-9f3a61c2 seed 7`, after `Rollcall`.
void read_rollcall_line(std::string_view text, LoggedRun& run);

/// `2.17.8 nccl-headers=22902 nccl-library=22902`, after `nccl-tests version`.
void read_version_line(std::string_view text, LoggedRun& run);

/// `1 nGpus 8 minBytes 8 ...`, after `nThread`.
void read_settings_line(std::string_view text, LoggedRun& run);

/// `0 Group 0 Pid 77 on node01 device 0 [0000:18:00] NAME`, after `Rank`.
std::optional<Rank> read_rank_line(std::string_view text);

/// Reads a whole line of a kind that only some runs have. Returns whether it knows the line.
bool read_optional_line(std::string_view text, LoggedRun& run);

/// Whether the line is part of the layout, but says nothing.
bool is_decoration(std::string_view text);

}  // namespace rollcall
