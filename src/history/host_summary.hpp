#pragma once

#include "history/history.hpp"
#include "history/timelines.hpp"

namespace rollcall {

/// `timelines` must have been put in order.
History history_of(const HostTimelines& timelines, const std::string& traced_host);

}  // namespace rollcall
