#pragma once

#include "login/check/plan.hpp"
#include "login/check/triage.hpp"
#include "login/matrix/launch_loop.hpp"
#include "login/matrix/matrix_state.hpp"
#include "report/terminal/host_files.hpp"

namespace rollcall::check {

struct CheckSetup {
    Cluster cluster;
    Survey survey;
    std::vector<HostKind> kinds;
    CheckPlan plan;
    std::function<double()> elapsed_s;  ///< on the clock of the time limit
};

/// Runs the stages that `Triage` asks for while there is time, prints each one's verdict, and then the summary.
class CheckPolicy final : public matrix::LaunchPolicy {
public:
    CheckPolicy(CheckSetup setup, const HostFiles& host_files, const matrix::MatrixActions& actions,
                matrix::MatrixState& state);

    const Survey& begin() override;
    std::optional<matrix::Launch> next() override;
    void take(const matrix::Launch& launch, JobOutcome outcome) override;
    int close(int signal) override;

private:
    bool has_time_for(const Turn& turn) const;
    void print_set_aside(const std::vector<std::string>& hosts, std::string_view as) const;
    void note_what_lacked_peers(const RunRecord& record);
    void checkpoint();

    CheckSetup setup_;
    const HostFiles& host_files_;
    const matrix::MatrixActions& actions_;
    matrix::MatrixState& state_;
    Triage triage_;
    Turn turn_;
    double turn_began_s_ = 0;
    double shortest_turn_s_ = 0;  ///< 0 before the first
    std::size_t last_stage_ = 0;  ///< the latest in the plan that has run
    bool was_cut_ = false;
    std::map<std::pair<std::size_t, std::size_t>, std::string> notes_;  ///< by kind and stage
};

}  // namespace rollcall::check
