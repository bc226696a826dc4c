#pragma once

#include <string>

#include "history/history.hpp"

namespace rollcall::reports {

/// The metrics `rollcall_host_*`, in Prometheus' text format.
std::string format_host_metrics(const History& history);

}  // namespace rollcall::reports
