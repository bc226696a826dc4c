#include "collective/roster.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "backends/nccl/nccl_backend.hpp"
#include "core/text.hpp"
#include "job/mpi_job.hpp"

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

}  // namespace

Task survey_task(const Invocation& invocation) {
    const Environment& environment = invocation.environment;
    utsname system{};
    uname(&system);
    Task task{.host = system.nodename, .pid = getpid(), .settings = shareable(environment)};
    // mpirun numbers each process in these.
    task.settings.erase("OMPI_MCA_ess_base_vpid");
    task.settings.erase("OMPI_MCA_orte_ess_node_rank");
    task.settings["kernel"] = system.release;
    task.settings["mpi_version"] = mpi_library_version();
    if (invocation.options.backend == BackendKind::mpi) return task;

    task.gpu_sign = invocation.options.deal.gpus_per_task ? "-g is given" : gpu_sign(environment);
    task.allocated_gpus = integer_of(environment, "SLURM_GPUS_ON_NODE").value_or(0);
    survey_gpus(task);
    return task;
}

Roster make_roster(const TestOptions& options, const std::vector<Task>& tasks) {
    Roster roster{.backend = choose_backend(options.backend, tasks)};
    Deal& deal = roster.deal;
    if (roster.backend == BackendKind::mpi) {
        deal = deal_host_memory(tasks);
        if (options.backend == BackendKind::automatic) {
            deal.notes.emplace_back("no GPU was found, so this tests MPI in host memory.");
        }
    } else {
        deal.findings = gpu_problems(options, tasks);
        if (deal.findings.empty()) deal = deal_gpus(tasks, options.deal);
        roster.lacks_fp8 = who_lacks_fp8(tasks, deal.ranks);
    }

    if (roster.can_run() && options.expect_ranks && *options.expect_ranks != std::ssize(deal.ranks)) {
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
