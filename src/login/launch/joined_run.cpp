#include "login/launch/joined_run.hpp"

#include <fmt/format.h>
#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/verdict.hpp"
#include "login/agent/job_folder.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/survey.hpp"
#include "login/launch/test_flags.hpp"
#include "system/console.hpp"

namespace rollcall {
namespace {

int end_as_skipped(const std::string& reason) {
    print(fmt::format("# Verdict: {}\n# Note: {}\n", name_of(Verdict::skipped), one_line(reason)));
    return exit_code(Verdict::skipped);
}

void reject_host_and_launcher_flags(const JoinedRun& run) {
    const HostOptions& hosts = run.hosts;
    const LaunchSettings& launch = run.launch;
    const bool names_hosts =
        hosts.hosts || hosts.hostfile || hosts.ec2_tag || !hosts.region.empty() || !hosts.excluded.empty();
    const bool names_launch = launch.launcher != LauncherKind::automatic || !launch.launcher_arguments.empty() ||
                              !launch.master_address.empty();
    if (!names_hosts && !names_launch) return;
    throw UsageError(
        fmt::format("with --nranks, --node_id or --rendezvous, you start the command on each node, so it takes no {0}. "
                    "Remove either those flags or the {0}.",
                    names_hosts ? "list of hosts" : "launcher or master"));
}

/// A single node is launched like any other run on this host, which also works without GPUs.
int run_alone(const Cluster& here, const JoinedRun& run) {
    const Survey survey = survey_hosts(here, run.launch, run.job.test);
    if (!run.is_dry_run) return run_job(here, run.launch, survey, run.job).exit_code;
    print(job_commands(here, run.launch, survey, run.job));
    return 0;
}

GpuDecision apply_gpu_filter_to_node(const JoinedNode& node, const Cluster& here, const JoinedRun& run) {
    if (run.launch.gpu_filter.is_empty()) return {};
    LaunchSettings launch = run.launch;
    launch.launcher = LauncherKind::local;
    const HostReport report = survey_hosts(here, launch, run.job.test).hosts.at(0);
    return decide_by_gpu(run.launch.gpu_filter, {{report.name, models_in_use(node, report.gpu_models)}});
}

Argv test_command(const std::string& program, const JoinedRun& run) {
    Argv argv{program};
    if (run.names_results) argv.push_back("--results=" + run.job.results.value_or("none").string());
    for (const auto& [key, value] : run.job.tags) argv.push_back(fmt::format("--tag={}={}", key, value));
    argv.insert(argv.end(), run.job.flags.begin(), run.job.flags.end());
    return redacted_tags(argv);
}

int run_agent_with_logs(AgentConfig config, const std::filesystem::path& folder) {
    fmt::print(stderr, "The logs of this node's ranks go to {}.\n", folder.string());
    // The agent writes only in a folder that is named as a job's.
    config.folder = std::filesystem::absolute(folder) / new_job_name();
    config.keeps_logs = true;
    const int code = run_agent(config);
    std::error_code left_there;
    for (const auto& log : std::filesystem::directory_iterator(config.folder, left_there))
        std::filesystem::rename(log, folder / log.path().filename(), left_there);
    std::filesystem::remove(config.folder, left_there);
    return code;
}

std::string describe_exit_code(int code) {
    using enum Verdict;
    for (const Verdict verdict : {pass, slow, incomplete, error, hung, corrupt}) {
        if (code == exit_code(verdict)) return fmt::format("as {}", name_of(verdict));
    }
    return fmt::format("with code {}", code);
}

int run_node(const JoinedNode& node, const AgentConfig& config, const JoinedRun& run) {
    const std::string& logs = run.launch.log_folder;
    const std::filesystem::path folder = logs.empty() ? "" : make_log_folder(logs, run.job.test);
    fmt::print(stderr, "Node {} of {} connects to the others at {}.\n", node.node, node.nodes, node.rendezvous);
    const int code = joined_exit_code(logs.empty() ? run_agent(config) : run_agent_with_logs(config, folder));
    if (code == exit_code(Verdict::hung)) {
        fmt::print(stderr,
                   "If the nodes did not connect, check that each has a different --node_id, and the same --nranks, "
                   "--ranks_per_node and --rendezvous.\n");
    }
    if (node.node > 0)
        fmt::print(stderr, "Node {} ended {}. See the first node's output for the details.\n", node.node,
                   describe_exit_code(code));
    return code;
}

}  // namespace

int run_joined(JoinRequest request, JoinedRun run) {
    reject_host_and_launcher_flags(run);
    const KnownTest test = test_named(run.job.test);
    const Cluster here = discover_cluster({}, {});
    const CommandBuilder builder(here, run.launch, find_caller(run.launch, {}));
    const Forwarding forwarding = forwarding_of(builder);
    const Environment inherited = apply_forwarding(forwarding, current_environment());
    request.range = run.hosts.range;
    request.gpus = run.job.gpus;
    const JoinedNode node = place_node(request, inherited);
    if (!node.skip_reason.empty()) return end_as_skipped(node.skip_reason);
    run.job.ranks_per_host = node.ranks_per_node;
    if (node.nodes == 1) return run_alone(here, run);

    const GpuDecision decision = apply_gpu_filter_to_node(node, here, run);
    if (decision.skips) return end_as_skipped(decision.reason);
    if (!decision.reason.empty()) print(fmt::format("# Note: {}\n", one_line(decision.reason)));

    const AgentConfig config =
        joined_agent_config(node, test, test_command(builder.program(test.program()), run), forwarding);
    if (!run.is_dry_run) return run_node(node, config, run);
    Argv argv = agent_argv(config);
    argv.insert(argv.begin(), builder.program("rollcall"));
    print(as_shell_script({argv}, config.variables.set, config.channel));
    return 0;
}

}  // namespace rollcall
