#pragma once

#include <functional>
#include <string>
#include <vector>

#include "report/model/report.hpp"

namespace rollcall::reports {

/// The report of one host, which has no fault, figure or serial of another. `name` is the host's own name or its node
/// name, and `history` must have traced it. The other arguments are as for `make_report`. Throws UsageError if no run
/// has the host.
Report make_host_report(const std::string& name, std::vector<RunSummary> runs,
                        const std::function<RunRecord(const std::string&)>& read_whole, History history);

}  // namespace rollcall::reports
