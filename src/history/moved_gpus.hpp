#pragma once

#include <span>

#include "history/history.hpp"
#include "history/timelines.hpp"

namespace rollcall {

/// Notes each blamed GPU that was last seen in another host, on both hosts, and sets `blamed_with_present_gpus`.
/// `hosts` are in the order of `timelines.hosts`.
void follow_moved_gpus(const HostTimelines& timelines, std::span<HostHistory> hosts);

}  // namespace rollcall
