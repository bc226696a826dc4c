#include "programs/fabric/route_monitor.hpp"

#include <fmt/format.h>

#include "core/diagnosis.hpp"
#include "core/host_names.hpp"

namespace rollcall::fabric {

void RouteMonitor::review(const StepRequest& request, StepResult& result) {
    const std::string& host = ranks_[request.rank].host;
    if (!request.is_pair() || !result.is_ok() || ranks_[request.peer].host == host) return;
    const bool is_nvlink = request.mode == WorkerMode::nvlink;
    if (is_nvlink && !result.transport.empty() && result.transport[0].network.empty()) unproven_hosts_.insert(host);

    const auto route = routes_.find(request.rank);
    if (request.step != Step::prepare_buffers || route == routes_.end()) return;
    const std::string& problem = is_nvlink ? route->second.nvlink_problem : route->second.rail_problem;
    if (!problem.empty()) result.abort(search::Outcome::failed, problem);
}

std::vector<search::RailNic> RouteMonitor::nics_of(const std::vector<Rank>& rails, std::uint64_t bytes,
                                                   const std::map<int, RankTransport>& transports) const {
    std::vector<search::RailNic> nics(rails.size());
    bool is_any_known = false;
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
        const auto route = routes_.find(rails[rail].rank);
        if (route == routes_.end()) continue;
        const auto logged = transports.find(rails[rail].rank);
        nics[rail] = nic_in_use(route->second, bytes, logged == transports.end() ? nullptr : &logged->second);
        is_any_known = is_any_known || nics[rail].distance >= 0 || !route->second.rail_problem.empty();
    }
    if (!is_any_known) nics.clear();
    return nics;
}

std::vector<Finding> RouteMonitor::findings() const {
    if (unproven_hosts_.empty()) return {};
    return {{.kind = Verdict::incomplete,
             .host = unproven_hosts_.size() == 1 ? *unproven_hosts_.begin() : "",
             .text = fmt::format(
                 "on {}, NCCL's log does not show whether NVLink or the network carried the data of the NVLink "
                 "tests. Check that /proc is mounted and that no plugin overrides NCCL_DEBUG_FILE.",
                 name_hosts({unproven_hosts_.begin(), unproven_hosts_.end()})),
             .diagnosis = setup_problem("no proof that NCCL used NVLink", "check NCCL_DEBUG_FILE")}};
}

void require_nvlink(StepResult& result) {
    if (!result.is_ok() || result.transport.empty()) return;
    const RankTransport& transport = result.transport[0];
    if (transport.network.empty() || transport.between_hosts == "none") return;
    // Either end can be the one that turned NVLink off.
    result.blames_peer = true;
    result.abort(
        search::Outcome::failed,
        "NCCL used the network instead of NVLink, although both GPUs are in one clique. Check that the driver, "
        "CUDA and NCCL support NVLink between hosts, and look for MNNVL in the output of NCCL_DEBUG=INFO");
}

}  // namespace rollcall::fabric
