#pragma once

#include "programs/fabric/dispatcher.hpp"
#include "programs/fabric/fabric_hand.hpp"
#include "programs/fabric/fabric_run.hpp"
#include "programs/fabric/referee.hpp"
#include "programs/fabric/summing_up.hpp"

namespace rollcall {

/// Process 0's part in a search: it asks the planner, gives the orders, and keeps the record and the heirs up to date.
class FabricLead {
public:
    FabricLead(RunContext& context, FabricHand& hand, experiments::Cluster cluster, const FabricOptions& options);

    /// Returns once all are told to leave. If the job cannot be left in good order, it ends it instead.
    void run();

private:
    using Orders = std::vector<FabricOrder>;  ///< by process

    /// It has findings when nothing fits.
    experiments::Sizing open();
    experiments::RoundResult run_round(const locate::Round& round, const experiments::Sizing& sizing);
    RunRecord news_so_far(bool is_over) const;
    void close(bool has_searched);
    void publish(std::vector<ExperimentRow> round, bool is_over);

    std::vector<std::optional<experiments::Account>> delegate(const std::vector<experiments::Duty>& duties);
    void keep_transport(const experiments::Duty& duty, const experiments::Account& account);
    Orders orders_to(FabricOrder::Kind kind) const;
    /// By process. Nothing for one on a host that is lost.
    std::vector<std::optional<FabricAnswer>> dispatch(const Orders& orders, bool starts_together = false);
    void lose(const Host& host);

    RunContext& context_;
    FabricHand& hand_;
    const FabricOptions& options_;
    experiments::Background background_;
    locate::Search search_;
    experiments::Referee referee_;
    Dispatcher dispatcher_;
    std::vector<Host> hosts_;
    std::vector<int> heirs_;
    std::set<std::string> lost_hosts_;
    CallCount calls_;
    bool can_leave_;
};

}  // namespace rollcall
