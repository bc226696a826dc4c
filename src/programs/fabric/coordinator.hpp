#pragma once

#include "programs/fabric/options.hpp"
#include "programs/fabric/participant.hpp"
#include "programs/fabric/round_runner.hpp"
#include "programs/fabric/rpc_client.hpp"
#include "programs/fabric/search_summary.hpp"

namespace rollcall::fabric {

/// Process 0's part in a search: it asks the planner, gives the orders, and keeps the record and the heirs up to date.
class Coordinator {
public:
    Coordinator(RunContext& context, Participant& participant, Cluster cluster, const FabricOptions& options);

    /// Returns once all are told to leave. If the job cannot be left in good order, it ends it instead.
    void run();

private:
    using Requests = std::vector<Request>;  ///< by process

    /// It has findings when nothing fits.
    Sizing open();
    RoundResult run_round(const search::Round& round, const Sizing& sizing);
    RunRecord summary_so_far(bool is_over) const;
    void close(bool has_searched);
    void publish(std::vector<ExperimentRow> round, bool is_over);

    std::vector<std::optional<StepResult>> run_steps(const std::vector<StepRequest>& steps);
    void keep_transport(const StepRequest& request, const StepResult& result);
    Requests requests_to_all(Request::Kind kind) const;
    /// By process. Nothing for one on a host that is lost.
    std::vector<std::optional<Response>> dispatch(const Requests& requests, bool starts_together = false);
    void lose(const Host& host);

    RunContext& context_;
    Participant& participant_;
    const FabricOptions& options_;
    HostEvidence evidence_;
    search::Search search_;
    RoundRunner round_runner_;
    RpcClient rpc_client_;
    std::vector<Host> hosts_;
    std::vector<int> standbys_;
    std::set<std::string> lost_hosts_;
    CallCount calls_;
    bool can_exit_normally_;
};

}  // namespace rollcall::fabric
