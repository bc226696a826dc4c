#pragma once

#include <optional>
#include <string>
#include <vector>

#include "history/history.hpp"

// A host's history in words, the same on a terminal and in a report. The text is not escaped.

namespace rollcall {

/// `0`, `3`, `3 in a row`, or `5, 3 in a row` if the latest three have not been followed by a pass.
std::string blamed_text(const HostHistory& host);

/// `2026-01-31`, `undated` or `never`.
std::string last_passed_text(const HostHistory& host);

/// The latest figure: `99%`, `91% falling`, `100% rising`, or `-` if it was not measured.
std::string peer_trend_text(const std::optional<PeerTrend>& trend);

/// What it was blamed for, which blamed GPUs have arrived or left, and why its latest run left it untested. Each is a
/// short phrase, such as `GPU 1: 20% slower in bf16 products (3 runs)`. Each kind of note is cut at `max_count`.
std::vector<std::string> history_notes(const HostHistory& host, std::size_t max_count = 3);

}  // namespace rollcall
