#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "core/records.hpp"
#include "login/agent/forwarding.hpp"
#include "login/hosts/cluster.hpp"
#include "login/launch/gpu_filter.hpp"

// Running jobs on a cluster from the calling host: `survey_hosts` once, then `run_job` for each.

namespace rollcall {

/// What starts the processes. `local` starts them itself, on this host alone.
enum class LauncherKind { automatic, srun, mpirun, ssh, local };

/// Bounds the time that jobs take, whatever their hosts do.
struct WallLimit {
    using Clock = std::chrono::steady_clock;

    Clock::time_point stop = Clock::time_point::max();  ///< a job that still runs is asked to end
    Clock::time_point end = Clock::time_point::max();   ///< nothing waits for a host after this

    bool has_ended() const { return Clock::now() >= end; }
};

/// The settings that all jobs of one `rollcall` command share.
struct LaunchSettings {
    LauncherKind launcher = LauncherKind::automatic;
    std::vector<std::string> launcher_arguments;  ///< further words for srun, mpirun or ssh
    std::string program_folder;                   ///< on the hosts; empty for where the programs are here
    std::string master_address;                   ///< empty for the first host's name
    double reach_timeout_s = 30;                  ///< for a host to answer
    std::string log_folder;                       ///< empty to keep no logs
    std::string scratch_folder = "/tmp";          ///< on the hosts, for a job's files until they are fetched
    ForwardingOptions forwarding;
    Environment variables;  ///< they override the forwarded ones
    GpuFilter gpu_filter;
    WallLimit limit;
};

/// What one host answered.
struct HostReport {
    std::string name;                     ///< as in the host list
    std::string problem;                  ///< why no test can start there, and the fix; empty when one can
    std::vector<std::string> gpu_models;  ///< one for each GPU
    bool should_have_gpus = false;        ///< it should have GPUs, even if CUDA shows none
    std::string hostname;                 ///< the name that the host reports, which findings use
    bool was_cut = false;                 ///< the wall limit ended the wait for its answer
};

class SlurmAllocation;

/// A cluster's hosts as they were found. It can be used for any subset of those hosts.
struct Survey {
    std::vector<HostReport> hosts;                ///< empty when no host was contacted, as in a dry run
    std::shared_ptr<SlurmAllocation> allocation;  ///< made for srun, if the caller had no allocation
};

/// A survey of no host yet. If the launcher needs an allocation, it waits for one. Throws UsageError or Failure.
Survey allocate_hosts(const Cluster& cluster, const LaunchSettings& settings);

/// Asks all hosts at once whether they have `test`'s program, and for their GPUs. A host that fails is in the survey
/// with its problem. Throws UsageError when the settings cannot work, and Failure.
Survey survey_hosts(const Cluster& cluster, const LaunchSettings& settings, const std::string& test);
/// The same after `allocate_hosts`.
Survey survey_hosts(const Cluster& cluster, const LaunchSettings& settings, const std::string& test, Survey survey);

/// One ERROR for each different problem among `cluster`'s hosts, which names the hosts that have it.
std::vector<Finding> survey_findings(const Cluster& cluster, const Survey& survey);

struct TestJob {
    std::string test;                ///< `allreduce` or `preflight`
    std::vector<std::string> flags;  ///< the test's own. Files that they name are on the calling host.
    Environment tags;
    std::vector<int> gpus;   ///< on each host, counted among those that it shows; empty to go by `ranks_per_host`
    int ranks_per_host = 0;  ///< GPUs, or processes where there are none; 0 for a host's slots, else all its GPUs
    Environment variables;   ///< for this job only; they override the forwarded ones
    std::optional<std::filesystem::path> results;  ///< on the calling host; empty to store nothing
    bool has_default_results = false;              ///< the user named no file, so another is used if it is not writable
    std::optional<std::filesystem::path> output;   ///< the file for the job's output; empty to print it
    /// For a caller that stores the run itself: the job's pending-run file is put beside this path.
    std::optional<std::filesystem::path> pending_run_base;
};

struct JobOutcome {
    Verdict verdict = Verdict::error;
    int exit_code = 0;                    ///< the verdict's; 2 when the test refused its flags; 128+n after `signal`
    int signal = 0;                       ///< the signal that interrupted the caller, or 0
    std::string run_id;                   ///< in `TestJob::results`; empty when nothing was stored
    std::string problem;                  ///< the most severe finding or the usage error; empty after PASS
    RunRecord record;                     ///< the test's record, or one with only tags and findings if it left none
    bool was_cut = false;                 ///< the wall limit ended the job, or the wait for its record
    std::vector<std::string> unanswered;  ///< the hosts that did not answer after the job
};

/// Returns whether it saved the run, so that the hosts' copies can be removed.
using RunSaver = std::function<bool(const RunRecord& record)>;

/// Runs the job to its end, leaves no process behind, and stores its run. A job that fails, is skipped or cannot start
/// is an outcome. Throws UsageError only before anything has started, as for a file that cannot be written.
JobOutcome run_job(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey, const TestJob& job);

/// Shell lines that run the job by hand. `survey` may be empty. Throws UsageError.
std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const TestJob& job);

/// Any program, once on each host.
struct CommandJob {
    std::vector<std::string> argv;
    std::vector<int> gpus;
    int ranks_per_host = 0;
};

/// Returns the code of the first host to fail, after which the others are ended. Throws UsageError or Failure.
int run_on_each_host(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                     const CommandJob& job);

std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const CommandJob& job);

}  // namespace rollcall
