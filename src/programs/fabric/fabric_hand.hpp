#pragma once

#include "programs/fabric/station.hpp"
#include "runner/run_context.hpp"
#include "system/port_counters.hpp"

namespace rollcall {

/// From the lead of a search to one process.
struct FabricOrder {
    enum class Kind { work, take_note, close, leave };

    Kind kind = Kind::work;
    std::vector<experiments::Duty> duties;
    std::vector<RunRecord> news;  ///< for the lead and its heirs: a round's experiments, and the summing up after it
    std::vector<int> lost_processes;  ///< that the news tells of

    static void fields(auto& self, auto&& visit) {
        visit("kind", self.kind);
        visit("duties", self.duties);
        visit("news", self.news);
        visit("lost_processes", self.lost_processes);
    }
};

struct FabricAnswer {
    std::vector<experiments::Account> accounts;
    std::vector<PortChange> port_changes;  ///< at the close, from the first process of each host
    bool has_loose_ends = false;

    static void fields(auto& self, auto&& visit) {
        visit("accounts", self.accounts);
        visit("port_changes", self.port_changes);
        visit("has_loose_ends", self.has_loose_ends);
    }
};

/// What every process does in a search, the lead included: it carries out orders.
class FabricHand {
public:
    FabricHand(RunContext& context, bool speaks_for_host);

    /// An encoded FabricOrder in, and an encoded FabricAnswer out.
    std::string carry_out(const std::string& order);
    /// For every few milliseconds of waiting.
    void idle();
    bool is_told_to_leave() const { return is_told_to_leave_; }

private:
    void pulse();
    void take_note(RunRecord news);

    RunContext& context_;
    std::unique_ptr<experiments::Station> station_;
    std::optional<std::vector<PortCounters>> counters_before_;
    std::string phase_ = "starting the search";
    RunRecord summing_up_;
    bool is_told_to_leave_ = false;
};

}  // namespace rollcall
