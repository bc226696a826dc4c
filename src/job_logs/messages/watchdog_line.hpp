#pragma once

#include <optional>

#include "job_logs/messages/job_messages.hpp"
#include "job_logs/messages/prefixed_line.hpp"

namespace rollcall::job_logs {

/// Reads a line of PyTorch's watchdog that names a failed call, or that says how far a group had come.
std::optional<WatchdogMessage> parse_watchdog_line(const PrefixedLine& line);

/// One line names the call, and another its group. Returns false, and changes nothing, if the two contradict each
/// other.
bool complete_message(WatchdogMessage& message, const WatchdogMessage& more);

}  // namespace rollcall::job_logs
