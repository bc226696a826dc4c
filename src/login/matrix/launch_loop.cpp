#include "login/matrix/launch_loop.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "login/matrix/coverage.hpp"

namespace rollcall::matrix {
namespace {

JobOutcome outcome_of(Launch& launch, const Survey& survey, const MatrixActions& actions) {
    PlacedCase& placed = launch.placed;
    int signal = 0;
    if (placed.problem.empty()) {
        try {
            JobOutcome outcome = actions.run(placed, survey, launch.number);
            fail_unless_as_planned(outcome.record, launch.each, placed);
            if (!outcome.record.run.run_id.empty()) return outcome;
            signal = outcome.signal;
            placed.problem = fmt::format("{}_test refused to start: {}", launch.each.program, outcome.problem);
        } catch (const std::runtime_error& error) {
            placed.problem = error.what();
        }
    }
    placed.waiting.clear();  // it would not start on them either
    return {.signal = signal, .record = unstarted_record(placed)};
}

}  // namespace

int run_launches(LaunchPolicy& policy, const MatrixActions& actions, const std::vector<std::string>& hosts) {
    const Survey& survey = policy.begin();
    int signal = actions.signal();
    while (signal == 0) {
        std::optional<Launch> launch = policy.next();
        if (!launch) break;
        mark_first_host(launch->placed, hosts.front());
        JobOutcome outcome = outcome_of(*launch, survey, actions);
        add_coverage(outcome.record, launch->placed, hosts, survey);
        signal = outcome.signal;
        policy.take(*launch, std::move(outcome));
        if (signal == 0) signal = actions.signal();
    }
    return policy.close(signal);
}

}  // namespace rollcall::matrix
