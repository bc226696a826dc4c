#include "login/launch/job_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "core/host_names.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "login/launch/test_flags.hpp"

namespace rollcall {
namespace {

constexpr int most_gpus_on_a_host = 1024;

/// One host, as a job sees it.
struct Seat {
    std::string name;
    std::optional<Words> models;  ///< empty when it was not asked
    int stated = 0;               ///< ranks that the job or the hostfile asks of it; 0 for all its GPUs
    bool is_by_slots = false;
    std::vector<int> gpus;  ///< empty for all

    int shown() const { return models ? static_cast<int>(models->size()) : 0; }
    int ranks() const { return stated > 0 ? stated : shown(); }
};

std::vector<Seat> seats_of(const PlanContext& context, const std::vector<int>& gpus, int ranks_per_host) {
    if (!gpus.empty() && ranks_per_host > 0 && ranks_per_host != std::ssize(gpus)) {
        throw UsageError(fmt::format("--gpus names {}, but --ranks-per-node is {}. Give only one of them.",
                                     count_of(gpus.size(), "GPU"), ranks_per_host));
    }
    const int asked = gpus.empty() ? ranks_per_host : static_cast<int>(gpus.size());
    std::vector<Seat> seats;
    for (const Machine& machine : context.route.cluster().machines) {
        Seat entry{machine.name, std::nullopt, asked > 0 ? asked : machine.slots, asked == 0, gpus};
        const auto report = std::ranges::find(context.survey.hosts, machine.name, &HostReport::name);
        if (report != context.survey.hosts.end()) entry.models = report->gpu_models;
        if (gpus.empty() && (!entry.is_by_slots || entry.stated != entry.shown())) {
            entry.gpus.resize(std::min(entry.stated, most_gpus_on_a_host));
            std::iota(entry.gpus.begin(), entry.gpus.end(), 0);
        }
        seats.push_back(std::move(entry));
    }
    return seats;
}

bool shows_no_sign_of_gpus(const PlanContext& context) {
    const auto& reports = context.survey.hosts;
    return std::ranges::all_of(context.route.cluster().machines, [&](const Machine& machine) {
        const auto report = std::ranges::find(reports, machine.name, &HostReport::name);
        return report != reports.end() && report->gpu_models.empty() && !report->has_gpu_sign;
    });
}

/// A host that shows none is left to the test, which can say why.
void weigh_gpu_counts(const std::vector<Seat>& seats, JobPlan& plan) {
    std::map<std::string, Words> hosts_with;
    Words idling;
    for (const Seat& seat : seats) {
        if (seat.gpus.empty() || seat.shown() == 0) continue;
        if (seat.is_by_slots && seat.stated < seat.shown()) idling.push_back(seat.name);
        if (std::ranges::max(seat.gpus) < seat.shown()) continue;
        const std::string asked = seat.is_by_slots ? fmt::format("its slots or GPUS_PER_NODE say {}", seat.stated)
                                                   : fmt::format("the job needs GPUs {}", fold_ranges(seat.gpus));
        // A matrix has no such flags, and never goes by slots.
        const char* const way_out =
            seat.is_by_slots ? "choose with --gpus or --ranks-per-node" : "ask only for GPUs that it has";
        hosts_with[fmt::format("{} found, but {}. Check nvidia-smi there, or {}.", count_of(seat.shown(), "GPU"), asked,
                               way_out)]
            .push_back(seat.name);
    }
    for (const auto& [problem, names] : hosts_with) {
        plan.findings.push_back(
            {Verdict::error, -1, names.size() == 1 ? names[0] : "", fmt::format("{}: {}", name_hosts(names), problem)});
    }
    if (idling.empty()) return;
    plan.notes.push_back(
        fmt::format("GPUs are left idle on {}, whose slots or GPUS_PER_NODE are fewer.", name_hosts(idling)));
}

void apply_gpu_filter(const GpuFilter& filter, const std::vector<Seat>& seats, JobPlan& plan) {
    if (filter.is_empty() || !seats[0].models || !plan.findings.empty()) return;
    std::vector<HostGpuModels> in_use;
    for (const Seat& seat : seats) {
        const Words models = seat.models.value_or(Words{});
        in_use.push_back({seat.name, seat.gpus.empty() ? models : Words{}});
        for (const int gpu : seat.gpus) {
            if (gpu < seat.shown()) in_use.back().models.push_back(models[gpu]);
        }
    }
    const GpuDecision decision = decide_by_gpu(filter, in_use);
    if (decision.skips) plan.findings.push_back({Verdict::skipped, -1, "", decision.reason});
    if (!decision.skips && !decision.reason.empty()) plan.notes.push_back(decision.reason);
}

AgentOrders common_orders(const PlanContext& context, const Environment& variables, Words command) {
    AgentOrders orders{.folder = context.folder,
                       .directory = context.route.caller().directory,
                       .variables = context.forwarding,
                       .keeps_logs = !context.folder.empty() && !context.route.settings().log_folder.empty(),
                       .command = std::move(command)};
    for (const auto& [name, value] : variables) orders.variables.set[name] = value;
    return orders;
}

int gpus_per_process(const Words& flags) {
    const auto number = [&](const Words& names) {
        return std::clamp(to_number<int>(flag_value(flags, names).value_or("")).value_or(1), 1, most_gpus_on_a_host);
    };
    return number({"-g", "--ngpus"}) * number({"-t", "--nthreads"});
}

/// The preflight reads a host once, and must see all its GPUs whatever the slots are. It fails if they are too few.
void seat_preflight(std::vector<Seat>& seats, Words& flags) {
    int expected = 0;
    bool is_short = false;
    for (Seat& seat : seats) {
        if (!seat.is_by_slots) return;
        seat.gpus.clear();
        expected += std::max(seat.stated, seat.shown());
        is_short |= seat.models && seat.stated > seat.shown();
    }
    if (is_short) flags.insert(flags.begin(), fmt::format("--expect-ranks={}", expected));
}

/// A process for each GPU keeps each near its own. Where the hosts differ or were not asked, one takes all of a host's,
/// and the test names the host that is short.
std::vector<int> processes_on_gpus(const std::vector<Seat>& seats, const Words& flags) {
    const bool is_even = std::ranges::all_of(seats, [&](const Seat& seat) { return seat.ranks() == seats[0].ranks(); });
    std::vector<int> counts;
    counts.reserve(seats.size());
    for (const Seat& seat : seats)
        counts.push_back(is_even || seat.stated > 0 ? std::max(seat.ranks() / gpus_per_process(flags), 1) : 1);
    return counts;
}

std::vector<int> processes_in_host_memory(const std::vector<Seat>& seats, Starter asked) {
    // One process alone would exchange nothing.
    const int fallback = seats.size() == 1 && asked != Starter::local && asked != Starter::ssh ? 2 : 1;
    std::vector<int> counts;
    counts.reserve(seats.size());
    for (const Seat& seat : seats) counts.push_back(seat.stated > 0 ? seat.stated : fallback);
    return counts;
}

/// Tells the processes who started them, so that what they inherit from another launcher counts for nothing.
void tell_of_launch(const PlanContext& context, const JobPlan& plan, AgentOrders& orders) {
    if (!context.token.empty()) orders.variables.set["ROLLCALL_TOKEN"] = context.token;
    Environment& variables = orders.launch_variables;
    const bool is_direct = plan.starter == Starter::ssh || plan.starter == Starter::local;
    variables["ROLLCALL_LAUNCHER"] = is_direct ? "env" : name_of(plan.starter);
    if (context.route.caller().environment.contains("ROLLCALL_RENDEZVOUS")) variables["ROLLCALL_RENDEZVOUS"] = "";
    if (!is_direct) return;
    variables["WORLD_SIZE"] = std::to_string(plan.processes);
    variables["MASTER_ADDR"] = context.route.master_address();
    variables["MASTER_PORT"] = std::to_string(context.route.cluster().master_port);
}

}  // namespace

JobPlan plan_test(const PlanContext& context, const TestJob& job) {
    const Route& route = context.route;
    JobPlan plan{.findings = survey_findings(route.cluster(), context.survey)};
    std::vector<Seat> seats = seats_of(context, job.gpus, job.ranks_per_host);
    AgentOrders orders = common_orders(context, job.variables, job.flags);
    const std::string backend =
        to_lower(flag_value(job.flags, {"--backend"}).value_or(value_of(orders.variables.set, "ROLLCALL_BACKEND")));
    const bool on_gpus =
        backend != "mpi" && (backend == "nccl" || !job.gpus.empty() || !shows_no_sign_of_gpus(context));

    std::vector<int> counts(seats.size(), 1);
    if (job.test == preflight_diagnostic.name) {
        if (on_gpus) seat_preflight(seats, orders.command);
    } else if (on_gpus) {
        if (std::ranges::count(job.flags, "--share-gpus") == 0) weigh_gpu_counts(seats, plan);
        counts = processes_on_gpus(seats, job.flags);
    } else {
        counts = processes_in_host_memory(seats, route.settings().starter);
    }
    for (Seat& seat : seats) {
        const bool shares = seat.stated > seat.shown() && std::ranges::count(job.flags, "--share-gpus") > 0;
        if (!on_gpus || (shares && job.gpus.empty())) seat.gpus.clear();
    }
    apply_gpu_filter(route.settings().gpu_filter, seats, plan);
    if (!plan.findings.empty()) return plan;

    plan.processes = std::accumulate(counts.begin(), counts.end(), 0);
    const bool needs_mpi = !on_gpus && plan.processes > 1;
    plan.starter = route.starter(needs_mpi);
    tell_of_launch(context, plan, orders);
    orders.channel = plan.channel();
    plan.variables = orders.variables.set;
    orders.outlives_losses = job.test == fabric_test;
    orders.command.insert(orders.command.begin(), route.program(job.test + "_test"));
    for (const auto& [key, value] : job.tags) orders.command.push_back(fmt::format("--tag={}={}", key, value));
    orders.command = redacted_tags(std::move(orders.command));

    std::vector<HostPart> parts;
    for (std::size_t i = 0; i < seats.size(); ++i) {
        orders.gpus = seats[i].gpus;
        if (plan.starter == Starter::ssh || plan.starter == Starter::local) {
            orders.first_process += orders.processes;
            orders.processes = counts[i];
        }
        parts.push_back({counts[i], orders});
    }
    plan.commands = route.launch(plan.starter, needs_mpi, parts);
    return plan;
}

Turnout turnout_for(const std::string& test, const Cluster& cluster, const Survey& survey) {
    if (test != fabric_test) return {cluster};
    Turnout turnout{cluster, survey_findings(cluster, survey)};
    for (const HostReport& report : survey.hosts) {
        if (report.problem.empty()) continue;
        std::erase_if(turnout.present.machines, [&](const Machine& machine) { return machine.name == report.name; });
    }
    for (Finding& absence : turnout.absences) absence.text += " The search goes on with the other hosts.";
    return turnout.present.machines.empty() ? Turnout{cluster} : turnout;
}

JobPlan plan_command(const PlanContext& context, const CommandJob& job) {
    const Route& route = context.route;
    JobPlan plan{.starter = route.starter(false), .findings = survey_findings(route.cluster(), context.survey)};
    const std::vector<Seat> seats = seats_of(context, job.gpus, job.ranks_per_host);
    weigh_gpu_counts(seats, plan);
    apply_gpu_filter(route.settings().gpu_filter, seats, plan);
    const bool is_stated = std::ranges::all_of(seats, [](const Seat& seat) { return seat.stated > 0; });
    const auto [fewest, most] = std::ranges::minmax(seats, {}, &Seat::ranks);
    if (plan.findings.empty() && !is_stated && fewest.ranks() != most.ranks()) {
        plan.findings.push_back({Verdict::error, -1, fewest.name,
                                 fmt::format("{} shows {}, but {} shows {}. Check nvidia-smi there, or choose the "
                                             "count with --ranks-per-node.",
                                             fewest.name, count_of(fewest.ranks(), "GPU"), most.name, most.ranks())});
    }
    if (!plan.findings.empty()) return plan;
    if (!is_stated && !seats[0].models)
        plan.notes.emplace_back("GPUS_PER_NODE is 0 here, as the hosts were not asked.");

    AgentOrders orders = common_orders(context, {}, job.words);
    orders.channel = plan.channel();
    plan.variables = orders.variables.set;
    orders.launch_variables = {{"NNODES", std::to_string(seats.size())},
                               {"MASTER_ADDR", route.master_address()},
                               {"MASTER_PORT", std::to_string(route.cluster().master_port)}};
    orders.names_failure = true;
    if (plan.starter == Starter::srun) orders.hosts = joined_names(route.cluster());
    std::vector<HostPart> parts;
    for (const Seat& seat : seats) {
        if (orders.hosts.empty()) orders.launch_variables["NODE_RANK"] = std::to_string(parts.size());
        orders.launch_variables["GPUS_PER_NODE"] = std::to_string(seat.ranks());
        orders.gpus = job.gpus;
        parts.push_back({1, orders});
    }
    plan.processes = static_cast<int>(parts.size());
    plan.commands = route.launch(plan.starter, false, parts);
    return plan;
}

std::string plan_as_text(const JobPlan& plan) {
    std::string text;
    for (const std::string& note : plan.notes) text += fmt::format("# Note: {}\n", one_line(note));
    for (const Finding& finding : plan.findings)
        text += fmt::format("# {}: {}\n", name_of(finding.kind), one_line(finding.text));
    return plan.commands.empty() ? text : text + pasteable(plan.commands, plan.variables, plan.channel());
}

std::vector<int> parse_gpu_list(std::string_view text) {
    std::vector<int> gpus;
    for (const std::string& piece : split_text(text, ',')) {
        const std::string_view item = trim(piece);
        const std::size_t dash = item.find('-');
        const auto first = to_number<int>(item.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : to_number<int>(item.substr(dash + 1));
        if (!first || !last || *last < *first || *last >= most_gpus_on_a_host) {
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
