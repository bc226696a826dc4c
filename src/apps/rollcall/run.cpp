#include <fmt/format.h>

#include <memory>

#include "core/errors.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "host_arguments.hpp"
#include "join_arguments.hpp"
#include "launch_arguments.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/job_plan.hpp"
#include "login/launch/joined_run.hpp"
#include "login/launch/test_flags.hpp"
#include "login/launch/test_names.hpp"
#include "system/child.hpp"

namespace rollcall {
namespace {

struct RunOptions {
    std::string test;
    std::string workload;
    Argv rest;  ///< after `--`
    HostOptions hosts;
    LaunchSettings launch;
    JoinOptions join;
    std::vector<int> gpus;
    Environment tags;
    std::optional<std::string> results;
    bool is_dry_run = false;
};

void set_results_file(TestJob& job, const RunOptions& options) {
    const std::string inherited = value_of(current_environment(), "ROLLCALL_RESULTS");
    const std::string name = options.results.value_or(inherited.empty() ? "results.h5" : inherited);
    if (name != "none") job.results = name;
    job.has_default_results = !options.results && inherited.empty() && !flag_value(options.rest, {"--results"});
}

/// A dry run contacts no other host.
Survey survey_for(const RunOptions& options, const Cluster& cluster, const std::string& test) {
    const LauncherKind launcher = options.launch.launcher;
    const bool stays_here =
        cluster.source == "local" && launcher != LauncherKind::ssh && launcher != LauncherKind::srun;
    return options.is_dry_run && !stays_here ? Survey{} : survey_hosts(cluster, options.launch, test);
}

int run_any_command(const RunOptions& options) {
    if (options.rest.empty()) throw UsageError("name a test, or give a command after --. See rollcall run --help.");
    if (options.rest[0].starts_with('-')) {
        throw UsageError(fmt::format("'{}' is not a command. Name the test before the --.", options.rest[0]));
    }
    if (!options.join.test_flags.empty() || !options.tags.empty() || options.results) {
        throw UsageError("--results, --tag, --size and similar flags need a test. Name a test, or leave them out.");
    }
    const Cluster cluster = find_cluster(options.hosts);
    const Survey survey = survey_for(options, cluster, "allreduce");
    const CommandJob job{options.rest, options.gpus, options.join.request.ranks_per_node.value_or(0)};
    if (!options.is_dry_run) return run_on_each_host(cluster, options.launch, survey, job);
    print(job_commands(cluster, options.launch, survey, job));
    return 0;
}

int print_help_of(const KnownTest& test, const std::string& flag) {
    const auto answer = run_child({find_program(test.program()), flag}, std::chrono::minutes(1));
    if (!answer || answer->exit_code != 0)
        throw Failure(fmt::format("{} does not run on this host. Ask for its help on a compute node.", test.program()));
    print(answer->out);
    return 0;
}

Argv own_flags(const RunOptions& options, const KnownTest& test) {
    Argv flags = options.rest;
    if (test.name != replay_diagnostic.name) {
        if (options.workload.empty()) return flags;
        throw UsageError(fmt::format("{} takes no file, and '{}' follows it. The test's own flags go after --.",
                                     test.name, options.workload));
    }
    name_workload_by_flag(flags);
    if (options.workload.empty()) return flags;
    if (flag_value(flags, {"--workload"})) throw UsageError("the workload is named twice. Give only one.");
    flags.insert(flags.begin(), {"--workload", options.workload});
    return flags;
}

int run_named_test(const RunOptions& options, const KnownTest& test) {
    for (const std::string& flag : options.rest) {
        if (flag == "-h" || flag == "--help" || flag == "--version") return print_help_of(test, flag);
    }
    TestJob job{.test = test.name,
                .flags = options.join.test_flags,
                .tags = options.tags,
                .gpus = options.gpus,
                .ranks_per_host = options.join.request.ranks_per_node.value_or(0)};
    set_results_file(job, options);
    const Argv own = own_flags(options, test);
    job.flags.insert(job.flags.end(), own.begin(), own.end());
    require_host_lists_kept(job.flags, options.hosts);
    if (options.join.is_asked()) {
        return run_joined(options.join.request,
                          {job, options.results.has_value(), options.hosts, options.launch, options.is_dry_run});
    }
    const Cluster cluster = find_cluster(options.hosts);
    const Survey survey = survey_for(options, cluster, test.name);
    if (!options.is_dry_run) return run_job(cluster, options.launch, survey, job).exit_code;
    print(job_commands(cluster, options.launch, survey, job));
    return 0;
}

int run_as_asked(const RunOptions& options) {
    const JoinOptions& join = options.join;
    if (join.lists_tests) {
        print(format_known_tests());
        return 0;
    }
    if (!options.test.empty() && !join.test.empty())
        throw UsageError("the test is named twice. Give either TEST or --test.");
    const std::string test = options.test + join.test;
    if (test.empty() && join.is_asked())
        throw UsageError("name the test that the nodes are to run, as in --test allreduce.");
    return test.empty() ? run_any_command(options) : run_named_test(options, test_named(test));
}

std::vector<Argument> run_arguments(RunOptions& options) {
    using Text = const std::string&;
    std::vector<Argument> arguments{
        {"TEST", "", "The test, such as allreduce or preflight; -l lists them",
         [&options](Text text) { options.test = text; }},
        {"WORKLOAD", "", "For replay, the workload's file, which is sent to the hosts",
         [&options](Text text) { options.workload = text; }},
        {"--gpus", "LIST", "Only these GPUs of each host, such as 0,1,4,5 or 0-3",
         [&options](Text text) { options.gpus = parse_gpu_list(text); }},
        {"--results", "FILE|none",
         "Append the run to this file on this host (default: $ROLLCALL_RESULTS or results.h5)",
         [&options](Text text) { options.results = text; }},
        {.names = "--tag",
         .value = "KEY=VALUE",
         .help = "Store a label with the run; may be repeated",
         .take =
             [&options](Text text) {
                 const auto [key, value] = split_assignment(text);
                 options.tags[key] = value;
             },
         .may_repeat = true},
        {"--dry-run", "", "Print the commands, and start nothing", [&options](Text) { options.is_dry_run = true; }}};
    for (const auto& more :
         {host_arguments(options.hosts), launch_arguments(options.launch), join_arguments(options.join)}) {
        arguments.insert(arguments.end(), more.begin(), more.end());
    }
    return arguments;
}

}  // namespace

Command run_command() {
    const auto options = std::make_shared<RunOptions>();
    return {.name = "run",
            .summary = "Run a test, or any command, on a cluster's hosts",
            .arguments = run_arguments(*options),
            .footer =
                "The test's own flags go after --. With no test, what follows -- is a command, started once\n"
                "on each host with NNODES, NODE_RANK, MASTER_ADDR, MASTER_PORT and GPUS_PER_NODE set.\n"
                "\n"
                "Examples:\n"
                "  rollcall run preflight --hosts 'node[01-16]'\n"
                "  rollcall run allreduce --hostfile hosts -- --size 8G --min-busbw 300\n"
                "  rollcall run replay jobs/workloads/fsdp.yaml --hostfile hosts\n"
                "  salloc -N2 --gpus-per-node=8 rollcall run alltoall --log-dir logs\n"
                "  rollcall run --hostfile hosts -x PATH -- ./train.sh\n"
                "  rollcall run --test broadcast --nranks 16 --ranks_per_node 8 --node_id 0 --rendezvous node01:29400\n"
                "\n"
                "Exit codes: 0 PASS or SKIPPED, 1 SLOW, 2 bad arguments, 3 INCOMPLETE, 4 ERROR, 5 HUNG, 6 CORRUPT",
            .run = [options] { return run_as_asked(*options); },
            .take_rest = [options](const std::string& word) { options->rest.push_back(word); }};
}

}  // namespace rollcall
