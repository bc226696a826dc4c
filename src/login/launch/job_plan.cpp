#include "login/launch/job_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "core/host_names.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/launch/survey.hpp"
#include "login/launch/test_flags.hpp"

namespace rollcall {
namespace {

constexpr int max_gpus_per_host = 1024;

/// The GPUs that one host has, and the ranks that the job wants on it.
struct HostSlots {
    std::string name;
    std::optional<Argv> models;  ///< no value when the host was not surveyed
    int requested = 0;           ///< ranks, by the job or the hostfile; 0 for all its GPUs
    bool is_from_slots = false;
    std::vector<int> gpus;  ///< empty for all

    int visible_gpus() const { return models ? static_cast<int>(models->size()) : 0; }
    int ranks() const { return requested > 0 ? requested : visible_gpus(); }
};

std::vector<HostSlots> host_slots_of(const PlanContext& context, const std::vector<int>& gpus, int ranks_per_host) {
    if (!gpus.empty() && ranks_per_host > 0 && ranks_per_host != std::ssize(gpus)) {
        throw UsageError(fmt::format("--gpus names {}, but --ranks-per-node is {}. Give only one of them.",
                                     count_of(gpus.size(), "GPU"), ranks_per_host));
    }
    const int asked = gpus.empty() ? ranks_per_host : static_cast<int>(gpus.size());
    std::vector<HostSlots> hosts;
    for (const HostSpec& host : context.builder.cluster().hosts) {
        HostSlots entry{host.name, std::nullopt, asked > 0 ? asked : host.slots, asked == 0, gpus};
        const auto report = std::ranges::find(context.survey.hosts, host.name, &HostReport::name);
        if (report != context.survey.hosts.end()) entry.models = report->gpu_models;
        if (gpus.empty() && (!entry.is_from_slots || entry.requested != entry.visible_gpus())) {
            entry.gpus.resize(std::min(entry.requested, max_gpus_per_host));
            std::iota(entry.gpus.begin(), entry.gpus.end(), 0);
        }
        hosts.push_back(std::move(entry));
    }
    return hosts;
}

bool is_cluster_without_gpus(const PlanContext& context) {
    const auto& reports = context.survey.hosts;
    return std::ranges::all_of(context.builder.cluster().hosts, [&](const HostSpec& host) {
        const auto report = std::ranges::find(reports, host.name, &HostReport::name);
        return report != reports.end() && report->gpu_models.empty() && !report->should_have_gpus;
    });
}

/// A host that shows no GPU at all is left to the test, which can report the cause.
void check_gpu_counts(const std::vector<HostSlots>& hosts, JobPlan& plan) {
    HostsByProblem hosts_with;
    Argv with_idle_gpus;
    for (const HostSlots& host : hosts) {
        if (host.gpus.empty() || host.visible_gpus() == 0) continue;
        if (host.is_from_slots && host.requested < host.visible_gpus()) with_idle_gpus.push_back(host.name);
        if (std::ranges::max(host.gpus) < host.visible_gpus()) continue;
        const std::string asked = host.is_from_slots
                                      ? fmt::format("the host list or GPUS_PER_NODE asks for {}", host.requested)
                                      : fmt::format("the job needs GPUs {}", fold_ranges(host.gpus));
        // The advice names flags only for slots, because a matrix has no such flags and never uses slots.
        const char* const advice =
            host.is_from_slots ? "choose with --gpus or --ranks-per-node" : "ask only for GPUs that it has";
        hosts_with[fmt::format("{} found, but {}. Check {} there, or {}.", count_of(host.visible_gpus(), "GPU"), asked,
                               gpu_vendor.tool, advice)]
            .push_back(host.name);
    }
    std::ranges::move(findings_for(hosts_with, unknown_cause("too few GPUs for the job",
                                                             fmt::format("check {} there", gpu_vendor.tool))),
                      std::back_inserter(plan.findings));
    if (with_idle_gpus.empty()) return;
    plan.notes.push_back(
        fmt::format("Some GPUs are left idle on {}, because the host list's slots or GPUS_PER_NODE ask for fewer.",
                    name_hosts(with_idle_gpus)));
}

void apply_gpu_filter(const GpuFilter& filter, const std::vector<HostSlots>& hosts, JobPlan& plan) {
    if (filter.is_empty() || !hosts[0].models || !plan.findings.empty()) return;
    std::vector<HostGpuModels> in_use;
    for (const HostSlots& host : hosts) {
        const Argv models = host.models.value_or(Argv{});
        in_use.push_back({host.name, host.gpus.empty() ? models : Argv{}});
        for (const int gpu : host.gpus) {
            if (gpu < host.visible_gpus()) in_use.back().models.push_back(models[gpu]);
        }
    }
    const GpuDecision decision = decide_by_gpu(filter, in_use);
    if (decision.skips) plan.findings.push_back({Verdict::skipped, -1, "", decision.reason});
    if (!decision.skips && !decision.reason.empty()) plan.notes.push_back(decision.reason);
}

AgentConfig common_agent_config(const PlanContext& context, const Environment& variables, Argv command) {
    AgentConfig config{.folder = context.folder,
                       .directory = context.builder.caller().directory,
                       .variables = context.forwarding,
                       .keeps_logs = !context.folder.empty() && !context.builder.settings().log_folder.empty(),
                       .command = std::move(command)};
    for (const auto& [name, value] : variables) config.variables.set[name] = value;
    return config;
}

int gpus_per_process(const Argv& flags) {
    const auto number = [&](const Argv& names) {
        return std::clamp(to_number<int>(flag_value(flags, names).value_or("")).value_or(1), 1, max_gpus_per_host);
    };
    return number({"-g", "--ngpus"}) * number({"-t", "--nthreads"});
}

/// The preflight reads a host once, and must see all its GPUs whatever the slots are. It fails if they are too few.
void plan_preflight_slots(std::vector<HostSlots>& hosts, Argv& flags) {
    int expected = 0;
    bool has_too_few = false;
    for (HostSlots& host : hosts) {
        if (!host.is_from_slots) return;
        host.gpus.clear();
        expected += std::max(host.requested, host.visible_gpus());
        has_too_few |= host.models && host.requested > host.visible_gpus();
    }
    if (has_too_few) flags.insert(flags.begin(), fmt::format("--expect-ranks={}", expected));
}

/// One process for each GPU lets each process run on its GPU's CPUs. If the hosts differ or were not surveyed, one
/// process takes all of a host's GPUs, and the test names the host that has too few.
std::vector<int> processes_on_gpus(const std::vector<HostSlots>& hosts, const Argv& flags) {
    const bool is_even =
        std::ranges::all_of(hosts, [&](const HostSlots& host) { return host.ranks() == hosts[0].ranks(); });
    std::vector<int> counts;
    counts.reserve(hosts.size());
    for (const HostSlots& host : hosts)
        counts.push_back(is_even || host.requested > 0 ? std::max(host.ranks() / gpus_per_process(flags), 1) : 1);
    return counts;
}

std::vector<int> processes_in_host_memory(const std::vector<HostSlots>& hosts, LauncherKind asked) {
    // One process alone would exchange nothing.
    const int fallback = hosts.size() == 1 && asked != LauncherKind::local && asked != LauncherKind::ssh ? 2 : 1;
    std::vector<int> counts;
    counts.reserve(hosts.size());
    for (const HostSlots& host : hosts) counts.push_back(host.requested > 0 ? host.requested : fallback);
    return counts;
}

/// Names the launcher, so that the processes ignore variables that they inherit from another one.
void set_launch_variables(const PlanContext& context, const JobPlan& plan, AgentConfig& config) {
    if (!context.token.empty()) config.variables.set["ROLLCALL_TOKEN"] = context.token;
    Environment& variables = config.launch_variables;
    const bool is_direct = plan.launcher == LauncherKind::ssh || plan.launcher == LauncherKind::local;
    variables["ROLLCALL_LAUNCHER"] = is_direct ? "env" : name_of(plan.launcher);
    if (context.builder.caller().environment.contains("ROLLCALL_RENDEZVOUS")) variables["ROLLCALL_RENDEZVOUS"] = "";
    if (!is_direct) return;
    variables["WORLD_SIZE"] = std::to_string(plan.processes);
    variables["MASTER_ADDR"] = context.builder.master_address();
    variables["MASTER_PORT"] = std::to_string(context.builder.cluster().master_port);
}

}  // namespace

JobPlan plan_test(const PlanContext& context, const TestJob& job) {
    const CommandBuilder& builder = context.builder;
    JobPlan plan{.findings = survey_findings(builder.cluster(), context.survey)};
    std::vector<HostSlots> hosts = host_slots_of(context, job.gpus, job.ranks_per_host);
    AgentConfig config = common_agent_config(context, job.variables, job.flags);
    const std::string backend =
        to_lower(flag_value(job.flags, {"--backend"}).value_or(value_of(config.variables.set, "ROLLCALL_BACKEND")));
    const bool on_gpus =
        backend != "mpi" && (backend == "nccl" || !job.gpus.empty() || !is_cluster_without_gpus(context));

    std::vector<int> counts(hosts.size(), 1);
    if (job.test == preflight_diagnostic.name) {
        if (on_gpus) plan_preflight_slots(hosts, config.command);
    } else if (on_gpus) {
        if (std::ranges::count(job.flags, "--share-gpus") == 0) check_gpu_counts(hosts, plan);
        counts = processes_on_gpus(hosts, job.flags);
    } else {
        counts = processes_in_host_memory(hosts, builder.settings().launcher);
    }
    for (HostSlots& host : hosts) {
        const bool shares = host.requested > host.visible_gpus() && std::ranges::count(job.flags, "--share-gpus") > 0;
        if (!on_gpus || (shares && job.gpus.empty())) host.gpus.clear();
    }
    apply_gpu_filter(builder.settings().gpu_filter, hosts, plan);
    if (!plan.findings.empty()) return plan;

    plan.processes = std::accumulate(counts.begin(), counts.end(), 0);
    const bool needs_mpi = !on_gpus && plan.processes > 1;
    plan.launcher = builder.launcher(needs_mpi);
    set_launch_variables(context, plan, config);
    config.channel = plan.channel();
    plan.variables = config.variables.set;
    config.survives_lost_processes = job.test == fabric_test;
    config.command.insert(config.command.begin(), builder.program(job.test + "_test"));
    for (const auto& [key, value] : job.tags) config.command.push_back(fmt::format("--tag={}={}", key, value));
    config.command = redacted_tags(std::move(config.command));

    std::vector<HostLaunch> parts;
    for (std::size_t i = 0; i < hosts.size(); ++i) {
        config.gpus = hosts[i].gpus;
        if (plan.launcher == LauncherKind::ssh || plan.launcher == LauncherKind::local) {
            config.first_process += config.processes;
            config.processes = counts[i];
        }
        parts.push_back({counts[i], config});
    }
    plan.commands = builder.launch(plan.launcher, needs_mpi, parts);
    return plan;
}

ReachableHosts reachable_hosts(const std::string& test, const Cluster& cluster, const Survey& survey) {
    if (test != fabric_test) return {cluster};
    ReachableHosts reachable{cluster, survey_findings(cluster, survey)};
    for (const HostReport& report : survey.hosts) {
        if (report.problem.empty()) continue;
        std::erase_if(reachable.cluster.hosts, [&](const HostSpec& host) { return host.name == report.name; });
    }
    for (Finding& finding : reachable.unreachable) finding.text += " The search goes on with the other hosts.";
    return reachable.cluster.hosts.empty() ? ReachableHosts{cluster} : reachable;
}

JobPlan plan_command(const PlanContext& context, const CommandJob& job) {
    const CommandBuilder& builder = context.builder;
    JobPlan plan{.launcher = builder.launcher(false), .findings = survey_findings(builder.cluster(), context.survey)};
    const std::vector<HostSlots> hosts = host_slots_of(context, job.gpus, job.ranks_per_host);
    check_gpu_counts(hosts, plan);
    apply_gpu_filter(builder.settings().gpu_filter, hosts, plan);
    const bool is_requested = std::ranges::all_of(hosts, [](const HostSlots& host) { return host.requested > 0; });
    const auto [fewest, most] = std::ranges::minmax(hosts, {}, &HostSlots::ranks);
    if (plan.findings.empty() && !is_requested && fewest.ranks() != most.ranks()) {
        plan.findings.push_back(
            {Verdict::error, -1, fewest.name,
             fmt::format("{} shows {}, but {} shows {}. Check {} there, or choose the "
                         "count with --ranks-per-node.",
                         fewest.name, count_of(fewest.ranks(), "GPU"), most.name, most.ranks(), gpu_vendor.tool)});
    }
    if (!plan.findings.empty()) return plan;
    if (!is_requested && !hosts[0].models)
        plan.notes.emplace_back(
            "GPUS_PER_NODE is 0 in these commands, because a dry run does not count the hosts' GPUs.");

    AgentConfig config = common_agent_config(context, {}, job.argv);
    config.channel = plan.channel();
    plan.variables = config.variables.set;
    config.launch_variables = {{"NNODES", std::to_string(hosts.size())},
                               {"MASTER_ADDR", builder.master_address()},
                               {"MASTER_PORT", std::to_string(builder.cluster().master_port)}};
    config.is_user_command = true;
    if (plan.launcher == LauncherKind::srun) config.hosts = joined_names(builder.cluster());
    std::vector<HostLaunch> parts;
    for (const HostSlots& host : hosts) {
        if (config.hosts.empty()) config.launch_variables["NODE_RANK"] = std::to_string(parts.size());
        config.launch_variables["GPUS_PER_NODE"] = std::to_string(host.ranks());
        config.gpus = job.gpus;
        parts.push_back({1, config});
    }
    plan.processes = static_cast<int>(parts.size());
    plan.commands = builder.launch(plan.launcher, false, parts);
    return plan;
}

std::string plan_as_text(const JobPlan& plan) {
    std::string text;
    for (const std::string& note : plan.notes) text += fmt::format("# Note: {}\n", one_line(note));
    for (const Finding& finding : plan.findings)
        text += fmt::format("# {}: {}\n", name_of(finding.kind), one_line(finding.text));
    return plan.commands.empty() ? text : text + as_shell_script(plan.commands, plan.variables, plan.channel());
}

std::vector<int> parse_gpu_list(std::string_view text) {
    std::vector<int> gpus;
    for (const std::string& piece : split_text(text, ',')) {
        const std::string_view item = trim(piece);
        const std::size_t dash = item.find('-');
        const auto first = to_number<int>(item.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : to_number<int>(item.substr(dash + 1));
        if (!first || !last || *last < *first || *last >= max_gpus_per_host) {
            throw UsageError(fmt::format("'{}' is not a list of GPUs, such as 0,1,4,5 or 0-3.", text));
        }
        for (int gpu = *first; gpu <= *last; ++gpu) {
            if (std::ranges::count(gpus, gpu) > 0) throw UsageError(fmt::format("GPU {} is named twice.", gpu));
            gpus.push_back(gpu);
        }
    }
    return gpus;
}

}  // namespace rollcall
