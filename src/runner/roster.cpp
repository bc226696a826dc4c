#include "runner/roster.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "control/mpi_job.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "ranks/affinity.hpp"
#include "ranks/agreement.hpp"
#include "ranks/allotment.hpp"
#include "ranks/nccl_settings.hpp"
#include "system/patience.hpp"
#include "vendors/nvidia/nccl_backend.hpp"

namespace rollcall {
namespace {

std::vector<Finding> gpu_problems(const TestOptions& options, const std::vector<Task>& tasks) {
    std::string aside;
    const auto signed_task = std::ranges::find_if(tasks, [](const Task& task) { return !task.gpu_sign.empty(); });
    if (options.backend == BackendKind::automatic && signed_task != tasks.end()) {
        aside = fmt::format(" This is taken for a GPU job because {}; --backend mpi tests host memory instead.",
                            signed_task->gpu_sign);
    }
    std::vector<std::string> problems;
    problems.reserve(tasks.size());
    for (const Task& task : tasks) problems.push_back(task.gpu_problem.empty() ? "" : task.gpu_problem + aside);
    return findings_by_problem(tasks, problems);
}

std::string who_lacks_fp8(const std::vector<Task>& tasks, const std::vector<Rank>& ranks) {
    for (const Rank& rank : ranks) {
        const std::string& lack = tasks[rank.process].gpus[rank.device].lacks_fp8;
        if (!lack.empty()) return fmt::format("{} has {}", describe(rank), lack);
    }
    return "";
}

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
    items.insert(items.end(), more.begin(), more.end());
}

void seat_in_host_memory(const Invocation& invocation, const std::vector<Task>& tasks, bool joined_by_mpi, Deal& deal) {
    const bool is_by_default = invocation.options.backend == BackendKind::automatic;
    if (joined_by_mpi || tasks.size() == 1) {
        deal = deal_host_memory(tasks);
        if (is_by_default) deal.notes.emplace_back("no GPU was found, so this tests MPI in host memory.");
        return;
    }
    deal.findings.push_back(
        {Verdict::error, -1, "",
         fmt::format("{}the mpi back end needs MPI to join the {} processes, which it did not under {}. {}",
                     is_by_default ? "no GPU was found, and " : "", tasks.size(), invocation.launch.description,
                     invocation.launch.mpi_fix)});
}

void seat_on_gpus(const Invocation& invocation, const std::vector<Task>& tasks, bool do_agree, Roster& roster) {
    const TestOptions& options = invocation.options;
    Deal& deal = roster.deal;
    if (do_agree && invocation.program.survives_broken_hosts)
        std::tie(deal, roster.set_aside) = deal_to_working_hosts(tasks, options.deal);
    if (deal.ranks.empty()) {
        deal.findings = gpu_problems(options, tasks);
        if (!deal.findings.empty() || !do_agree) return;
        deal = deal_gpus(tasks, options.deal);
    }
    roster.lacks_fp8 = who_lacks_fp8(tasks, deal.ranks);
    roster.slow_hint = cpu_shortage(tasks, deal.ranks);
    for (const std::string& note : {roster.slow_hint, gpu_isolation(tasks, deal.ranks)}) {
        if (!note.empty()) deal.notes.push_back(note);
    }
}

/// A call into a wedged driver never returns, so its thread is left behind.
void survey_gpus_within(double limit_s, Task& task, const Method& method) {
    std::packaged_task<Task()> survey([task, method]() mutable {
        survey_gpus(task, method);
        return task;
    });
    std::future<Task> surveyed = survey.get_future();
    std::thread(std::move(survey)).detach();
    for (Patience patience(limit_s); !patience.has_run_out();) {
        if (surveyed.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) continue;
        task = surveyed.get();
        return;
    }
    task.gpu_problem = fmt::format("CUDA did not list the GPUs within {:g} s. Check nvidia-smi and dmesg.", limit_s);
}

}  // namespace

double survey_stretch_s(const Invocation& invocation) {
    return invocation.program.survives_broken_hosts
               ? invocation.program.gpu_survey_timeouts * invocation.options.timeout_s
               : 0;
}

Task survey_task(const Invocation& invocation) {
    const Environment& environment = invocation.environment;
    utsname system{};
    uname(&system);
    Task task{.host = system.nodename, .pid = getpid(), .settings = shareable_variables(environment)};
    // mpirun numbers each process in these.
    task.settings.erase("OMPI_MCA_ess_base_vpid");
    task.settings.erase("OMPI_MCA_orte_ess_node_rank");
    const auto describes_launch = [](const auto& setting) { return is_nccl_tests_launch_variable(setting.first); };
    std::erase_if(task.settings, describes_launch);
    task.settings["kernel"] = system.release;
    task.settings["mpi_version"] = mpi_library_version();
    task.settings["launcher"] = invocation.launch.description;
    task.test = invocation.program.test;
    task.version = version();
    task.call_options = call_options(invocation.options);
    if (invocation.options.backend == BackendKind::mpi) return task;

    task.settings.merge(nccl_settings(environment));
    std::erase_if(task.settings, describes_launch);
    task.cpus = allowed_cpus();
    task.asked_gpus = invocation.options.deal.gpus_per_task.value_or(0);
    task.first_gpu = invocation.options.first_gpu;
    task.gpu_sign = invocation.options.gpus_per_thread ? "-g is given" : gpu_sign(environment);
    read_gpu_allotment(environment, invocation.options.launch.launcher, task);
    if (const double limit_s = survey_stretch_s(invocation); limit_s > 0) {
        survey_gpus_within(limit_s, task, invocation.options.sweep.method);
    } else {
        survey_gpus(task, invocation.options.sweep.method);
    }
    // A process that was given GPUs of its own sees too few for its slot, and takes those.
    const std::int64_t slot = invocation.launch.gpu_slot.value_or(-1);
    if (task.first_gpu < 0 && slot >= 0 && task.asked_gpus > 0 && (slot + 1) * task.asked_gpus <= std::ssize(task.gpus))
        task.first_gpu = static_cast<int>(slot * task.asked_gpus);
    return task;
}

Roster make_roster(const Invocation& invocation, const std::vector<Task>& tasks, bool joined_by_mpi) {
    const TestOptions& options = invocation.options;
    Roster roster{.backend = choose_backend(options.backend, tasks)};
    roster.runs_one_program = std::ranges::all_of(
        tasks, [&](const Task& task) { return task.test == tasks[0].test && task.version == tasks[0].version; });
    Deal& deal = roster.deal;
    const Agreement agreement = check_agreement(tasks, roster.backend);
    if (roster.backend == BackendKind::mpi) {
        seat_in_host_memory(invocation, tasks, joined_by_mpi, deal);
    } else {
        seat_on_gpus(invocation, tasks, agreement.findings.empty(), roster);
    }
    assign_groups(options.split, deal.ranks);
    append(deal.notes, agreement.notes);
    append(deal.findings, agreement.findings);
    append(deal.findings, invocation.launch.findings);

    if (roster.can_run() && roster.set_aside.findings.empty() && options.expect_ranks &&
        *options.expect_ranks != std::ssize(deal.ranks)) {
        std::vector<std::string> hosts;
        for (const Host& host : hosts_of(tasks)) hosts.push_back(host.name);
        deal.findings.push_back(
            {Verdict::error, -1, "",
             fmt::format("--expect-ranks is {}, but the job has {}, on {}. Check what the launcher starts.",
                         *options.expect_ranks, count_of(deal.ranks.size(), "rank"), list_of(hosts))});
    }
    return roster;
}

}  // namespace rollcall
