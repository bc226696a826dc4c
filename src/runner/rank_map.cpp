#include "runner/rank_map.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "control/mpi_control_plane.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "core/version.hpp"
#include "ranks/affinity.hpp"
#include "ranks/agreement.hpp"
#include "ranks/allocation.hpp"
#include "ranks/nccl_settings.hpp"
#include "ranks/tuning_state.hpp"
#include "system/deadline.hpp"
#include "vendors/gpu_runtime.hpp"

namespace rollcall {
namespace {

std::vector<Finding> gpu_problems(const TestOptions& options, const std::vector<ProcessInfo>& processes) {
    std::string explanation;
    const auto with_evidence =
        std::ranges::find_if(processes, [](const ProcessInfo& info) { return !info.gpu_evidence.empty(); });
    if (options.backend == BackendKind::automatic && with_evidence != processes.end()) {
        explanation =
            fmt::format(" Rollcall expected GPUs because {}. To test host memory instead, pass --backend mpi.",
                        with_evidence->gpu_evidence);
    }
    std::vector<std::string> problems;
    problems.reserve(processes.size());
    for (const ProcessInfo& info : processes)
        problems.push_back(info.gpu_problem.empty() ? "" : info.gpu_problem + explanation);
    return findings_by_problem(processes, problems);
}

std::string who_lacks_fp8(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks) {
    for (const Rank& rank : ranks) {
        const std::string& lack = processes[rank.process].gpus[rank.device].lacks_fp8;
        if (!lack.empty()) return fmt::format("{} has {}", describe(rank), lack);
    }
    return "";
}

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
    items.insert(items.end(), more.begin(), more.end());
}

void assign_in_host_memory(const Invocation& invocation, const std::vector<ProcessInfo>& processes, bool joined_by_mpi,
                           RankAssignment& assignment) {
    const bool is_by_default = invocation.options.backend == BackendKind::automatic;
    if (joined_by_mpi || processes.size() == 1) {
        assignment = assign_host_memory(processes);
        if (is_by_default) assignment.notes.emplace_back("no GPU was found, so this tests MPI in host memory.");
        return;
    }
    assignment.findings.push_back(
        {Verdict::error, -1, "",
         fmt::format("{}the mpi back end needs MPI to connect the {} processes, but MPI could not under {}. {}",
                     is_by_default ? "no GPU was found, and " : "", processes.size(), invocation.launch.description,
                     invocation.launch.mpi_fix)});
}

void assign_on_gpus(const Invocation& invocation, const std::vector<ProcessInfo>& processes, bool processes_agree,
                    RankMap& rank_map) {
    const TestOptions& options = invocation.options;
    RankAssignment& assignment = rank_map.assignment;
    if (processes_agree && invocation.program.survives_broken_hosts)
        std::tie(assignment, rank_map.excluded) = assign_to_working_hosts(processes, options.assignment);
    if (assignment.ranks.empty()) {
        assignment.findings = gpu_problems(options, processes);
        if (!assignment.findings.empty() || !processes_agree) return;
        assignment = assign_gpus(processes, options.assignment);
    }
    rank_map.lacks_fp8 = who_lacks_fp8(processes, assignment.ranks);
    rank_map.slow_hint = cpu_shortage_note(processes, assignment.ranks);
    for (const std::string& note : {rank_map.slow_hint, gpu_isolation_note(processes, assignment.ranks)}) {
        if (!note.empty()) assignment.notes.push_back(note);
    }
}

/// A call into a hung driver never returns, so it is made on a detached thread.
void list_gpus_within(double limit_s, ProcessInfo& info, const Method& method) {
    std::packaged_task<ProcessInfo()> survey([info, method]() mutable {
        survey_gpus(info, method);
        return info;
    });
    std::future<ProcessInfo> surveyed = survey.get_future();
    std::thread(std::move(survey)).detach();
    for (Deadline deadline(limit_s); !deadline.has_expired();) {
        if (surveyed.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) continue;
        info = surveyed.get();
        return;
    }
    info.gpu_problem = fmt::format("{} did not list the GPUs within {:g} s. Check {} and dmesg.", gpu_vendor.runtime,
                                   limit_s, gpu_vendor.tool);
}

}  // namespace

double extra_survey_timeout_s(const Invocation& invocation) {
    return invocation.program.survives_broken_hosts
               ? invocation.program.gpu_survey_timeouts * invocation.options.timeout_s
               : 0;
}

ProcessInfo inspect_process(const Invocation& invocation) {
    const Environment& environment = invocation.environment;
    utsname system{};
    uname(&system);
    ProcessInfo info{.host = system.nodename, .pid = getpid(), .settings = shareable_variables(environment)};
    // These hold mpirun's number for the process, so they always differ.
    info.settings.erase("OMPI_MCA_ess_base_vpid");
    info.settings.erase("OMPI_MCA_orte_ess_node_rank");
    const auto describes_launch = [](const auto& setting) { return is_nccl_tests_launch_variable(setting.first); };
    std::erase_if(info.settings, describes_launch);
    info.settings["kernel"] = system.release;
    info.settings["mpi_version"] = mpi_library_version();
    info.settings["launcher"] = invocation.launch.description;
    info.test = invocation.program.test;
    info.version = version();
    info.call_options = call_options(invocation.options);
    info.cpus = allowed_cpus();
    if (invocation.options.backend == BackendKind::mpi) return info;

    info.settings.merge(nccl_settings(environment));
    info.settings.merge(inspect_tuning(all_nccl_settings(environment), environment));
    std::erase_if(info.settings, describes_launch);
    info.asked_gpus = invocation.options.assignment.gpus_per_process.value_or(0);
    info.first_gpu = invocation.options.first_gpu;
    info.gpu_evidence = invocation.options.gpus_per_thread ? "-g is given" : gpu_evidence(environment);
    read_gpu_allocation(environment, invocation.options.launch.launcher, info);
    if (const double limit_s = extra_survey_timeout_s(invocation); limit_s > 0) {
        list_gpus_within(limit_s, info, invocation.options.sweep.method);
    } else {
        survey_gpus(info, invocation.options.sweep.method);
    }
    // If the launcher gave this process its own GPUs, it sees too few for its slot, and the slot is ignored.
    const std::int64_t slot = invocation.launch.gpu_slot.value_or(-1);
    if (info.first_gpu < 0 && slot >= 0 && info.asked_gpus > 0 && (slot + 1) * info.asked_gpus <= std::ssize(info.gpus))
        info.first_gpu = static_cast<int>(slot * info.asked_gpus);
    return info;
}

RankMap make_rank_map(const Invocation& invocation, const std::vector<ProcessInfo>& processes, bool joined_by_mpi) {
    const TestOptions& options = invocation.options;
    RankMap rank_map{.backend = choose_backend(options.backend, processes)};
    rank_map.runs_one_program = std::ranges::all_of(processes, [&](const ProcessInfo& info) {
        return info.test == processes[0].test && info.version == processes[0].version;
    });
    RankAssignment& assignment = rank_map.assignment;
    const Agreement agreement = check_agreement(processes, rank_map.backend);
    if (rank_map.backend == BackendKind::mpi) {
        assign_in_host_memory(invocation, processes, joined_by_mpi, assignment);
    } else {
        assign_on_gpus(invocation, processes, agreement.findings.empty(), rank_map);
    }
    assign_groups(options.split, assignment.ranks, options.group_hosts);
    append(assignment.notes, agreement.notes);
    append(assignment.notes, invocation.launch.notes);
    append(assignment.findings, agreement.findings);
    append(assignment.findings, invocation.launch.findings);

    if (rank_map.can_run() && rank_map.excluded.findings.empty() && options.expect_ranks &&
        *options.expect_ranks != std::ssize(assignment.ranks)) {
        std::vector<std::string> hosts;
        for (const Host& host : hosts_of(processes)) hosts.push_back(host.name);
        assignment.findings.push_back(
            {Verdict::error, -1, "",
             fmt::format("--expect-ranks is {}, but the job has {}, on {}. Check the launcher's counts of hosts, "
                         "processes and GPUs.",
                         *options.expect_ranks, count_of(assignment.ranks.size(), "rank"), list_of(hosts))});
    }
    return rank_map;
}

}  // namespace rollcall
