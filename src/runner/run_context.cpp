#include "runner/run_context.hpp"

#include "control/exchange.hpp"
#include "core/text.hpp"
#include "ranks/assignment.hpp"
#include "ranks/relaunch.hpp"

namespace rollcall {

void RunContext::check_arguments(Test& test) {
    progress.enter("checking the arguments and files");
    std::string usage_error = invocation.usage_error;
    try {
        if (control.is_process_0() && usage_error.empty()) {
            recorder.check_files();
            test.read_files();
        }
    } catch (const UsageError& error) {
        usage_error = error.what();
    }
    for (const std::string& other : control.gather(usage_error)) {
        if (usage_error.empty()) usage_error = other;
    }
    usage_error = control.broadcast(usage_error);
    if (!usage_error.empty()) throw UsageError(usage_error);
    options.measure.seed = broadcast(control, options.measure.seed);
    // A standby needs process 0's path to store the run. The path is sent only over MPI, so that nothing on the side
    // channel can make a process write a file.
    if (control.uses_mpi()) {
        const std::string file =
            control.broadcast(options.results ? std::filesystem::absolute(*options.results).string() : "");
        if (!control.is_process_0())
            recorder.use_results_file(file.empty() ? std::nullopt : std::optional<std::filesystem::path>(file));
    }
    share_record();
}

void RunContext::assign_ranks() {
    progress.enter("looking for GPUs", extra_survey_timeout_s(invocation));
    own_process = inspect_process(invocation);
    progress.enter("assigning GPUs to ranks", extra_survey_timeout_s(invocation));
    processes = gather(control, own_process);
    rank_map = broadcast(control,
                         control.is_process_0() ? make_rank_map(invocation, processes, control.uses_mpi()) : RankMap{});
    watchdog.set_ranks(ranks());
    std::ranges::copy_if(ranks(), std::back_inserter(own_ranks),
                         [&](const Rank& rank) { return rank.process == control.process(); });

    recorder.edit([&](RunRecord& record) {
        record.run.backend = name_of(rank_map.backend);
        record.run.processes = control.processes();
        record.run.hosts = static_cast<int>(hosts_of(processes).size());
        record.run.ranks = static_cast<int>(ranks().size());
        record.ranks = ranks();
        std::ranges::move(facts_of(processes), std::back_inserter(record.facts));
    });
    recorder.add(rank_map.assignment.notes, rank_map.assignment.findings);
    recorder.add({}, rank_map.excluded.findings);
    if (rank_map.can_run() && rank_map.backend == BackendKind::mpi) reject_gpu_only_flags(options);
    if (options.sweep.method.null_stream && most_own_ranks_on_a_gpu(ranks()) > 1) {
        throw UsageError(
            "-y 1 would put two ranks of a GPU on its one null stream, where each would wait for the other. Leave it "
            "out, or start a process for each rank.");
    }
}

void RunContext::share_record() {
    RunRecord shared = control.is_process_0() ? recorder.record() : RunRecord{};
    shared.rows.clear();
    shared.burn_rows.clear();
    shared.replay_rows.clear();
    shared.tuning_rows.clear();
    shared.telemetry.clear();
    shared.parts.clear();
    shared.gpu_events.clear();
    shared = broadcast(control, shared);
    if (control.is_process_0()) return;
    recorder.edit([&](RunRecord& record) {
        shared.rows = std::move(record.rows);
        shared.burn_rows = std::move(record.burn_rows);
        shared.replay_rows = std::move(record.replay_rows);
        shared.tuning_rows = std::move(record.tuning_rows);
        shared.telemetry = std::move(record.telemetry);
        shared.parts = std::move(record.parts);
        shared.gpu_events = std::move(record.gpu_events);
        record = std::move(shared);
    });
}

std::vector<std::string> RunContext::relaunch_argv() const {
    if (!control.is_process_0()) return {};
    std::vector<std::string> argv = launcher_argv(invocation.launch, processes);
    std::ranges::move(common_settings_argv(processes), std::back_inserter(argv));
    argv.push_back(invocation.argv.front());
    return argv;
}

std::string RunContext::repeat_command() const {
    std::vector<std::string> argv = relaunch_argv();
    argv.insert(argv.end(), invocation.argv.begin() + 1, invocation.argv.end());
    argv.insert(argv.end(), {"--seed", std::to_string(options.measure.seed)});
    return shell_line(argv);
}

bool RunContext::shares_a_gpu(const std::vector<Rank>& some) const { return any_shares_a_gpu(some, ranks()); }

bool RunContext::is_first_on_host() {
    std::vector<int> first_processes;
    for (const Host& host : hosts_of(processes)) first_processes.push_back(host.processes.front());
    return std::ranges::count(broadcast(control, first_processes), control.process()) > 0;
}

}  // namespace rollcall
