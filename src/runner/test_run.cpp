#include "runner/test_run.hpp"

#include <fmt/format.h>

#include "control/assembly.hpp"
#include "core/text.hpp"
#include "runner/run_context.hpp"

namespace rollcall {
namespace {

/// Processes with bad arguments wait only so long to refuse together.
constexpr double refusal_timeout_s = 5;

int refuse(const std::string& refusal, const OutputQueue& output) {
    output.print_error(fmt::format("error: {}\n", one_line(refusal)));
    return usage_exit_code;
}

WatchdogOptions watchdog_options(const Invocation& invocation, Recorder& recorder) {
    const Launch& launch = invocation.launch;
    const bool shares_a_screen = launch.launcher == Launcher::mpirun || launch.launcher == Launcher::srun;
    return {.timeout_s = invocation.options.timeout_s,
            .start_timeout_s = invocation.refusal.empty() ? invocation.options.start_timeout_s : refusal_timeout_s,
            .ends_itself_if_stopped = launch.launcher != Launcher::mpirun,
            .process = launch.process,
            .processes = launch.processes,
            .speaks_alone = launch.process == 1 || (!shares_a_screen && launch.local_process == 0),
            .hosts = launch.hosts,
            .conclude =
                [&](const std::vector<Finding>& findings, int signal) {
                    return invocation.refusal.empty() ? recorder.finish(findings, signal)
                                                      : refuse(invocation.refusal, recorder.output());
                },
            .verdict_so_far = [&] { return recorder.verdict_so_far(); },
            .output = recorder.output()};
}

/// Calls `conclude` in the lead, and returns its exit code in every process. The job is left first where the side
/// channel can carry the code, so that a hang in leaving is still in time for the verdict.
int wind_up(const Assembly& assembly, Watchdog& watchdog, const std::function<int()>& conclude) {
    Job& job = *assembly.job;
    const bool is_lead = job.is_lead();
    std::future<int> dismissal;
    if (!is_lead && assembly.has_side_channel) dismissal = watchdog.expect_dismissal();
    watchdog.progress().enter("waiting for all to finish");
    job.barrier();

    const auto leave = [&] {
        watchdog.progress().enter("shutting down (MPI_Finalize)");
        job.leave();
    };
    if (assembly.has_side_channel) leave();
    watchdog.progress().enter("storing the results", Recorder::storing_stretch_s);
    if (dismissal.valid()) return dismissal.get();

    int code = is_lead ? conclude() : 0;
    if (!assembly.has_side_channel) {
        code = std::stoi(job.broadcast(std::to_string(code)));
        leave();
    }
    watchdog.dismiss(code);
    return code;
}

}  // namespace

int run_test(const Invocation& invocation) {
    Recorder recorder(invocation);
    Watchdog watchdog(watchdog_options(invocation, recorder));
    // Outside the `try`, so that a failure leaves them as they are.
    Assembly assembly;
    std::optional<RunContext> context;
    std::unique_ptr<Body> body;
    try {
        assembly = assemble(invocation.launch, watchdog);
        Job& job = *assembly.job;
        using Role = Recorder::Role;
        recorder.take_role(job.is_lead() ? Role::lead : assembly.is_heir ? Role::heir : Role::bystander);
        if (!assembly.has_side_channel) recorder.add({assembly.warning}, {});
        if (!assembly.has_side_channel && job.is_lead()) recorder.warn(assembly.warning);
        try {
            body = invocation.program.make_body(context.emplace(job, watchdog, invocation, recorder));
            context->accept_arguments(*body);
            context->take_roll();
            // Different programs would take different steps from here on.
            if (context->roster.runs_one_program) body->run();
        } catch (const UsageError& error) {
            return wind_up(assembly, watchdog, [&] { return refuse(error.what(), recorder.output()); });
        }
        return wind_up(assembly, watchdog, [&] { return recorder.finish(); });
    } catch (const Failure& failure) {
        watchdog.fail(failure);
    } catch (const std::exception& error) {
        watchdog.fail(Failure(error.what()));
    }
}

}  // namespace rollcall
