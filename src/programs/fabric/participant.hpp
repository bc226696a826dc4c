#pragma once

#include "programs/fabric/step_executor.hpp"
#include "runner/run_context.hpp"
#include "system/port_counters.hpp"

namespace rollcall::fabric {

/// From the lead of a search to one process.
struct Request {
    enum class Kind { run_steps, update_record, close, exit };

    Kind kind = Kind::run_steps;
    std::vector<StepRequest> steps;
    std::vector<RunRecord>
        summaries;  ///< for the lead and its heirs: a round's experiments, and the summing up after it
    std::vector<int> lost_processes;  ///< that the news tells of

    static void fields(auto& self, auto&& visit) {
        visit("kind", self.kind);
        visit("duties", self.steps);
        visit("news", self.summaries);
        visit("lost_processes", self.lost_processes);
    }
};

struct Response {
    std::vector<StepResult> results;
    std::vector<PortChange> port_changes;  ///< at the close, from the first process of each host
    bool has_pending_calls = false;

    static void fields(auto& self, auto&& visit) {
        visit("accounts", self.results);
        visit("port_changes", self.port_changes);
        visit("has_loose_ends", self.has_pending_calls);
    }
};

/// What every process does in a search, the lead included: it carries out orders.
class Participant {
public:
    Participant(RunContext& context, bool is_first_on_host);

    /// An encoded FabricOrder in, and an encoded FabricAnswer out.
    std::string handle(const std::string& request);
    /// For every few milliseconds of waiting.
    void idle();
    bool should_exit() const { return should_exit_; }

private:
    void pulse();
    void update_record(RunRecord summaries);

    RunContext& context_;
    std::unique_ptr<StepExecutor> executor_;
    std::optional<std::vector<PortCounters>> counters_before_;
    std::string phase_ = "starting the search";
    RunRecord last_summary_;
    bool should_exit_ = false;
};

}  // namespace rollcall::fabric
