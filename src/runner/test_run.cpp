#include "runner/test_run.hpp"

#include <fmt/format.h>

#include "control/bootstrap.hpp"
#include "core/text.hpp"
#include "runner/part_monitor.hpp"
#include "runner/run_context.hpp"

namespace rollcall {
namespace {

/// How long a process with bad arguments waits for the others, so that the error is printed only once.
constexpr double usage_error_timeout_s = 5;

int print_usage_error(const std::string& usage_error, const OutputQueue& output) {
    output.print_error(fmt::format("error: {}\n", one_line(usage_error)));
    return usage_exit_code;
}

WatchdogOptions watchdog_options(const Invocation& invocation, Recorder& recorder) {
    const Launch& launch = invocation.launch;
    const bool merges_output = launch.launcher == Launcher::mpirun || launch.launcher == Launcher::srun;
    return {
        .timeout_s = invocation.options.timeout_s,
        .start_timeout_s = invocation.usage_error.empty() ? invocation.options.start_timeout_s : usage_error_timeout_s,
        .ends_itself_if_stopped = launch.launcher != Launcher::mpirun,
        .process = launch.process,
        .processes = launch.processes,
        .reports_if_alone = launch.process == 1 || (!merges_output && launch.local_process == 0),
        .hosts = launch.hosts,
        .finish_run =
            [&](const std::vector<Finding>& findings, int signal) {
                return invocation.usage_error.empty() ? recorder.finish(findings, signal)
                                                      : print_usage_error(invocation.usage_error, recorder.output());
            },
        .verdict_so_far = [&] { return recorder.verdict_so_far(); },
        .is_writing = [&] { return recorder.is_writing(); },
        .output = recorder.output()};
}

void set_recorder_role(const Bootstrap& startup, Recorder& recorder) {
    using Role = Recorder::Role;
    const bool is_process_0 = startup.control->is_process_0();
    recorder.set_role(is_process_0 ? Role::process_0 : startup.is_standby ? Role::standby : Role::follower);
    if (startup.has_side_channel) return;
    recorder.add({startup.warning}, {});
    if (is_process_0) recorder.warn(startup.warning);
}

/// Calls `finish_run` in process 0, and returns its exit code in every process. If the side channel can carry the code,
/// MPI is finalized first, so that a hang in MPI_Finalize is part of the verdict.
int shut_down(const Bootstrap& startup, Watchdog& watchdog, const std::function<int()>& finish_run) {
    ControlPlane& control = *startup.control;
    const bool is_process_0 = control.is_process_0();
    std::future<int> announced_code;
    if (!is_process_0 && startup.has_side_channel) announced_code = watchdog.expect_exit_code();
    watchdog.progress().set_stage(Position::ending);
    watchdog.progress().enter("waiting for all processes to finish");
    control.barrier();

    const auto finalize = [&] {
        watchdog.progress().enter("shutting down (MPI_Finalize)");
        control.finalize();
    };
    if (startup.has_side_channel) finalize();
    watchdog.progress().enter("storing the results", Recorder::extra_store_timeout_s);
    if (announced_code.valid()) return announced_code.get();

    int code = is_process_0 ? finish_run() : 0;
    if (!startup.has_side_channel) {
        code = std::stoi(control.broadcast(std::to_string(code)));
        finalize();
    }
    watchdog.announce_exit(code);
    return code;
}

}  // namespace

int run_test(const Invocation& invocation) {
    Recorder recorder(invocation);
    Watchdog watchdog(watchdog_options(invocation, recorder));
    // These are outside the `try`, because their destructors can block after a failure.
    Bootstrap startup;
    std::optional<RunContext> context;
    std::unique_ptr<Test> test;
    PartMonitor part_monitor;
    try {
        startup = bootstrap(invocation.launch, watchdog);
        set_recorder_role(startup, recorder);
        context.emplace(*startup.control, watchdog, invocation, recorder);
        try {
            test = invocation.program.make_test(*context);
            context->check_arguments(*test);
            context->assign_ranks();
            // Processes that run different programs would hang from here on. The mismatch is already a finding.
            if (context->rank_map.runs_one_program) {
                part_monitor.start(*context);
                test->run();
                part_monitor.finish(*context);
            }
        } catch (const UsageError& error) {
            return shut_down(startup, watchdog, [&] { return print_usage_error(error.what(), recorder.output()); });
        }
        // `finish` appends the run to the results file and prints the verdict.
        return shut_down(startup, watchdog, [&] { return recorder.finish(); });
    } catch (const Failure& failure) {
        watchdog.fail(failure);
    } catch (const std::exception& error) {
        watchdog.fail(Failure(error.what()));
    }
}

}  // namespace rollcall
