#include "login/check/check.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "login/check/check_policy.hpp"
#include "login/check/summary.hpp"
#include "login/launch/abandoned_runs.hpp"
#include "login/matrix/job_actions.hpp"
#include "login/matrix/resume.hpp"
#include "report/terminal/grid.hpp"
#include "store/default_file.hpp"
#include "store/run_writer.hpp"
#include "system/console.hpp"
#include "topology_file/topology_file.hpp"

namespace rollcall::check {
namespace {

namespace fs = std::filesystem;

/// Empty for `none`.
std::optional<fs::path> named_results(const CheckOptions& options, const Environment& environment) {
    const std::string inherited = value_of(environment, "ROLLCALL_RESULTS");
    const std::string name = options.results.value_or(inherited.empty() ? "results.h5" : inherited);
    return name == "none" ? std::nullopt : std::optional<fs::path>(name);
}

std::optional<fs::path> usable_results(const CheckOptions& options, const Environment& environment) {
    std::optional<fs::path> file = named_results(options, environment);
    if (file && !options.results && value_of(environment, "ROLLCALL_RESULTS").empty()) {
        const DefaultFile chosen = choose_default_file(*file, environment);
        if (!chosen.warning.empty()) print_warning(chosen.warning);
        return chosen.path;
    }
    try {
        if (file) require_appendable(*file);
    } catch (const FileInUse&) {
        // The file may be free when the check ends. If not, the row logs keep its runs.
    }
    return file;
}

HostFiles host_files_of(const CheckOptions& options, const std::optional<fs::path>& results) {
    std::vector<fs::path> others{results.value_or(""), options.hosts.hostfile.value_or(""), options.topology};
    others.insert(others.end(), options.hosts.excluded.begin(), options.hosts.excluded.end());
    return {options.bad_hosts, options.good_hosts, others};
}

/// In --log-dir, or else beside the results, in the state folder or in a temporary one.
fs::path make_check_logs(const CheckOptions& options, const std::optional<fs::path>& results,
                         const Environment& environment, const std::string& run_id) {
    std::vector<fs::path> parents;
    if (results) parents.emplace_back(results->string() + ".logs");
    if (const fs::path state = state_folder(environment); !state.empty()) parents.push_back(state / "logs");
    std::error_code error;
    parents.push_back(fs::temp_directory_path(error) / fmt::format("rollcall-logs-{}", geteuid()));
    if (!options.launch.log_folder.empty()) parents = {options.launch.log_folder};
    for (const fs::path& parent : parents) {
        if (fs::create_directories(parent / run_id, error)) return parent / run_id;
    }
    throw UsageError(fmt::format("cannot make a folder for the logs in '{}' ({}). Name another with --log-dir.",
                                 parents.back().string(), error.message()));
}

std::string left_out_text(const CheckPlan& plan) {
    return fmt::format("the time limit of {} leaves out {}, unless the hosts are quicker than planned.",
                       time_text(plan.time_limit_s), list_of(plan.left_out()));
}

int print_dry_run(const CheckOptions& options, const Cluster& cluster, double time_limit_s) {
    CheckPlan plan = plan_check(time_limit_s, std::vector{cluster.hosts.size()});
    plan.topology = options.topology;
    Grid grid{{"#", "stage", "planned time"}};
    double total_s = 0;
    for (const Stage& stage : plan.stages) {
        if (!stage.is_left_out) total_s += stage.expected_s;
        const std::string load =
            &stage == &plan.stages[burn_stage] ? ", with " + time_text(plan.burn_s) + " of load" : "";
        grid.push_back({"#", stage.test, stage.is_left_out ? "left out" : time_text(stage.expected_s) + load});
    }
    grid.push_back({"#", "total", time_text(total_s)});
    std::string text = fmt::format("# The plan for {} and a time limit of {}:\n{}",
                                   count_of(cluster.hosts.size(), "host"), time_text(time_limit_s), format_grid(grid));
    if (!plan.left_out().empty()) text += fmt::format("# Note: {}\n", left_out_text(plan));
    const matrix::Matrix all = matrix_of(plan);
    for (std::size_t stage = 0; stage < plan.stages.size() && !plan.stages[stage].is_left_out; ++stage) {
        const matrix::PlacedCase placed = stage == preflight_stage ? place_preflight(all, cluster)
                                                                   : place_case(all, all.cases[stage - 1], cluster, {});
        text += fmt::format("# [{}/{}] {}\n{}", stage + 1, plan.stages.size(), plan.stages[stage].test,
                            job_commands(placed.cluster, options.launch, {}, placed.job));
    }
    print(text);
    return 0;
}

/// Waits for Slurm if it must, starts the clock, surveys the hosts and plans the stages. Puts the limit in `launch`.
CheckSetup set_up_check(const Cluster& cluster, double time_limit_s, LaunchSettings& launch) {
    const Survey allocated = allocate_hosts(cluster, launch);
    const auto start = std::chrono::steady_clock::now();
    const auto after = [&](double seconds) {
        return start + std::chrono::milliseconds(static_cast<std::int64_t>(1000 * seconds));
    };
    CheckSetup setup{.cluster = cluster, .elapsed_s = [clock = Stopwatch()] { return clock.elapsed_s(); }};
    // A host that does not answer must leave time for the others.
    launch.limit = {after(time_limit_s / 3), after(time_limit_s / 3)};
    setup.survey = survey_hosts(cluster, launch, "preflight", allocated);
    // Not earlier: a signal must end the wait for a host that does not answer.
    matrix::catch_stop_signals();
    launch.limit = {after(time_limit_s * 2 / 3), after(time_limit_s * 2 / 3)};
    setup.kinds = host_kinds(cluster, setup.survey, find_caller(launch, setup.survey).slurm_gpus);
    std::vector<std::size_t> sizes;
    for (const HostKind& kind : setup.kinds) {
        if (kind.missing_gpus.empty()) sizes.push_back(kind.hosts.size());
    }
    setup.plan = plan_check(time_limit_s, sizes);
    launch.limit = {after(setup.plan.stop_s), after(setup.plan.end_s)};
    return setup;
}

void print_labelled(const std::string& label, const std::string& text) {
    for (const std::string& line : labelled_lines(label, text)) matrix::print_line(line);
}

void print_opening(const CheckSetup& setup) {
    std::vector<std::string> kinds;
    kinds.reserve(setup.kinds.size());
    for (const HostKind& kind : setup.kinds) kinds.push_back(describe(kind));
    if (kinds.empty()) kinds.push_back(count_of(setup.cluster.hosts.size(), "host"));
    print_labelled("Checking", fmt::format("{}, in at most {}.", list_of(kinds), time_text(setup.plan.time_limit_s)));
    if (!setup.plan.left_out().empty()) print_labelled("Note:", left_out_text(setup.plan));
}

}  // namespace

int check_cluster(const CheckOptions& options) {
    const Environment environment = current_environment();
    const double time_limit_s = options.time_limit_s.value_or(default_time_limit_s);
    // A bad file is refused now, and not minutes later by the fabric stage.
    if (!options.topology.empty()) read_switch_lists(read_topology_source(options.topology));
    const Cluster cluster = find_cluster(options.hosts);
    const auto results = options.is_dry ? named_results(options, environment) : usable_results(options, environment);
    const HostFiles host_files = host_files_of(options, results);
    if (options.is_dry) return print_dry_run(options, cluster, time_limit_s);

    LaunchSettings launch = options.launch;
    Forwarding forwarding = plan_forwarding(launch.forwarding, environment);
    for (const auto& [name, value] : launch.variables) forwarding.set[name] = value;
    CheckSetup setup = set_up_check(cluster, time_limit_s, launch);
    setup.plan.topology = options.topology;
    const std::string run_id = new_run_id();
    const fs::path logs = make_check_logs(options, results, environment, run_id);
    if (!launch.log_folder.empty()) launch.log_folder = logs;
    if (results) store_abandoned_runs({cluster, launch, find_caller(launch, setup.survey)}, *results);
    auto state =
        matrix::MatrixState::begin_check(results, plan_of(matrix_of(setup.plan), cluster, forwarding.set), run_id);

    print_opening(setup);
    const matrix::MatrixActions actions = matrix::job_actions(launch, {logs, results});
    CheckPolicy policy(std::move(setup), host_files, actions, state);
    const int code = run_launches(policy, actions, host_names(cluster));
    if (results && state.store_error().empty())
        matrix::print_line(fmt::format("Results: {}, as run {}", results->string(), run_id));
    if (!state.whole_runs().empty()) matrix::print_line("Each rank's figures: " + state.whole_runs().string());
    matrix::print_line("Logs: " + logs.string());
    return code;
}

}  // namespace rollcall::check
