#include "login/check/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/programs.hpp"

namespace rollcall::check {
namespace {

constexpr std::string_view main_collectives[] = {"allreduce", "allgather", "reducescatter", "alltoall"};

constexpr double shortest_burn_s = 2;
// Creating a communicator gets four timeouts, and has taken 55 s on a healthy B200 host.
constexpr double shortest_timeout_s = 15;
constexpr double longest_timeout_s = 120;

double doublings_of(std::size_t hosts) { return std::log2(std::max(static_cast<double>(hosts), 1.0)); }

// These times are estimates, not measurements on a cluster. They only divide the limit: the clock decides what runs.
double expected_without_load_s(std::size_t stage, std::size_t hosts) {
    const double launch_s = 5 + 2 * doublings_of(hosts);
    if (stage == fabric_stage) return launch_s + 10 + 10 * doublings_of(hosts);
    return stage > fabric_stage ? launch_s + 1 : launch_s;
}

/// The default limit gives one cycle of all the load's phases. Whoever gives a longer limit wants more load, but most
/// of it is kept for the stages that a fault makes the check repeat.
double wanted_burn_s(double time_limit_s) {
    return std::min(time_limit_s, default_time_limit_s) / 20 + std::max(time_limit_s - default_time_limit_s, 0.0) / 3;
}

std::vector<std::string> flags_of_stage(const CheckPlan& plan, std::size_t stage, bool uses_gpus, double elapsed_s) {
    if (stage == preflight_stage) return {};
    if (stage == burn_stage) {
        const double burn_s = std::min(plan.burn_s, std::max((plan.stop_s - elapsed_s) / 2, shortest_burn_s));
        return {"--duration", fmt::format("{:.0f}s", burn_s)};
    }
    if (stage == fabric_stage) {
        std::vector<std::string> flags{"--allow-no-peers"};
        if (!plan.topology.empty()) flags.insert(flags.end(), {"--topology", plan.topology});
        // In host memory the CPUs move the data, and other work on them changes the rates.
        if (!uses_gpus) flags.insert(flags.end(), {"--tolerance", "50"});
        return flags;
    }
    // The default largest size is lowered to what fits. These steps reach 256 MiB on GPUs.
    return {"-b", "4K", "-f", "16", "-n", "5"};
}

}  // namespace

std::vector<std::string> CheckPlan::tests() const {
    std::vector<std::string> names(stages.size());
    std::ranges::transform(stages, names.begin(), &Stage::test);
    return names;
}

std::vector<std::string> CheckPlan::left_out() const {
    std::vector<std::string> names;
    for (const Stage& stage : stages) {
        if (stage.is_left_out) names.push_back(stage.test);
    }
    return names;
}

CheckPlan plan_check(double time_limit_s, std::span<const std::size_t> hosts_of_each_kind) {
    const double doublings = doublings_of(hosts_of_each_kind.empty() ? 1 : std::ranges::max(hosts_of_each_kind));
    const double closing_s = std::min(std::clamp(time_limit_s / 10, 3.0, 20.0) + 2 * doublings, time_limit_s / 3);
    CheckPlan plan{
        .time_limit_s = time_limit_s,
        .stop_s = time_limit_s - closing_s,
        .end_s = time_limit_s - closing_s / 5,
        .timeout_s = std::ceil(std::clamp(time_limit_s / 20, shortest_timeout_s, longest_timeout_s) + 2 * doublings)};
    for (const std::string_view test : {preflight_diagnostic.name, burn_diagnostic.name, fabric_diagnostic.name})
        plan.stages.push_back({std::string(test)});
    for (const std::string_view test : main_collectives) plan.stages.push_back({std::string(test)});

    double spare_s = plan.stop_s;
    for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
        for (const std::size_t hosts : hosts_of_each_kind)
            plan.stages[stage].expected_s += expected_without_load_s(stage, hosts);
        spare_s -= plan.stages[stage].expected_s;
    }
    const double kinds = std::max(static_cast<double>(hosts_of_each_kind.size()), 1.0);
    const double room_s = std::min(wanted_burn_s(time_limit_s), std::min(spare_s, plan.stop_s * 2 / 3) / kinds);
    plan.burn_s = std::max(std::floor(room_s), shortest_burn_s);
    plan.stages[burn_stage].expected_s += kinds * plan.burn_s;

    double end_s = 0;
    for (Stage& stage : plan.stages) {
        end_s += stage.expected_s;
        stage.is_left_out = end_s > plan.stop_s;
    }
    return plan;
}

matrix::Case case_of_stage(const CheckPlan& plan, std::size_t stage, bool uses_gpus, double elapsed_s) {
    const std::string& test = plan.stages.at(stage).test;
    matrix::Case each{.planned = {.layout = "check", .test = test},
                      .description = test,
                      .program = test,
                      .flags = flags_of_stage(plan, stage, uses_gpus, elapsed_s)};
    each.flags.insert(each.flags.end(), {"--timeout", fmt::to_string(plan.timeout_s), "--start-timeout",
                                         fmt::to_string(4 * plan.timeout_s)});
    return each;
}

matrix::Matrix matrix_of(const CheckPlan& plan) {
    matrix::Matrix all{.name = "check", .preflight = case_of_stage(plan, preflight_stage, true, 0)};
    for (std::size_t stage = preflight_stage + 1; stage < plan.stages.size(); ++stage)
        all.cases.push_back(case_of_stage(plan, stage, true, 0));
    return all;
}

std::string time_text(double seconds) {
    if (seconds < 0.95) return fmt::format("{:.1f} s", seconds);
    const long whole = std::lround(seconds);
    if (whole < 120) return fmt::format("{} s", whole);
    return whole % 60 == 0 ? fmt::format("{} min", whole / 60) : fmt::format("{} min {} s", whole / 60, whole % 60);
}

}  // namespace rollcall::check
