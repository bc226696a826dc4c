#include "login/launch/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/launch/job_output.hpp"
#include "login/launch/slurm_job.hpp"

namespace rollcall {

namespace {

std::string problem_in(const CommandBuilder& builder, const HostSpec& host, const ChildOutcome& answer) {
    const LauncherKind launcher = builder.launcher_for(host);
    const std::string error_line = last_error_line(answer, host.name);
    const std::string_view advice = "or leave the host out with --exclude";
    if (!answer.exit_code) {
        return fmt::format("{} got no answer in {:g} s. Check the host, raise --reach-timeout, {}.",
                           launcher == LauncherKind::local ? "the test's program" : name_of(launcher),
                           builder.settings().reach_timeout_s, advice);
    }
    if (launcher == LauncherKind::ssh && answer.exit_code == 255) {
        const bool is_about_key = answer.err.find("Host key verification failed") != std::string::npos;
        return fmt::format("cannot be reached by ssh ({}). {}, {}.", error_line,
                           is_about_key ? "Verify its host key and add that to known_hosts"
                                        : "Check that ssh to it works without a password",
                           advice);
    }
    if (error_line.starts_with(fmt::format("cannot run {} ", name_of(launcher)))) {
        return fmt::format("the calling host {}. Install it, or choose another --launcher.", error_line);
    }
    if (launcher == LauncherKind::srun && error_line.starts_with("srun:")) {
        const bool is_about_gpus = error_line.find("(gres)") != std::string::npos;
        return fmt::format("cannot be reached by srun ({}). {}, {}.", error_line,
                           is_about_gpus ? "Allocate with --gpus-per-node" : "Check sinfo", advice);
    }
    if (error_line.starts_with("the job's variables ")) return error_line + ".";
    return fmt::format(
        "cannot run Rollcall's programs in {} ({}). Install them there, name their folder with --bin-dir, {}.",
        builder.caller().program_folder, error_line, advice);
}

}  // namespace

Forwarding forwarding_of(const CommandBuilder& builder) {
    Forwarding forwarding = plan_forwarding(builder.settings().forwarding, builder.caller().environment);
    for (const auto& [name, value] : builder.settings().variables) forwarding.set[name] = value;
    return forwarding;
}

void ask_hosts(const std::vector<Argv>& commands, const LaunchSettings& settings,
               const std::function<void(std::size_t, const ChildOutcome&)>& take, const std::string& input) {
    const std::chrono::milliseconds timeout(static_cast<std::int64_t>(1000 * settings.reach_timeout_s));
    run_children(commands, timeout, take, input, settings.limit.end);
}

std::string last_error_line(const ChildOutcome& answer, const std::string& host) {
    std::string last;
    std::istringstream lines(answer.err);
    for (std::string line; std::getline(lines, line);) {
        const bool only_counts = line.starts_with("srun: ") && line.find(": task") != std::string::npos;
        if (!trim(line).empty() && !only_counts && !is_launcher_noise(line)) last = trim(line);
    }
    if (last.empty()) return answer.exit_code ? fmt::format("exit code {}", *answer.exit_code) : "no answer";
    if (last.starts_with("error: ")) last.erase(0, 7);
    if (last.ends_with('.')) last.pop_back();
    const std::string spaced = " " + last + " ";
    for (const char* const after : {" ", ":"}) {
        for (const char* const before : {" ", "@"}) {
            const std::size_t at = spaced.find(before + host + after);
            if (at != std::string::npos) return one_line(last.replace(at, host.size(), "HOST"));
        }
    }
    return one_line(last);
}

HostReport read_report(const CommandBuilder& builder, const HostSpec& host, const ChildOutcome& answer) {
    HostReport report{.name = host.name};
    std::istringstream lines(answer.out);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with("Host: ")) report = {.name = host.name, .hostname = line.substr(6)};
        if (line.starts_with("GPU ")) report.gpu_models.emplace_back(trim(line.substr(line.find(':') + 1)));
        report.should_have_gpus |= line.starts_with("GPU ") || line.starts_with("Problem: ");
    }
    if (answer.exit_code == 0 && !report.hostname.empty()) return report;
    if (!answer.exit_code && builder.settings().limit.has_ended()) {
        return {.name = host.name,
                .problem = "no answer came within its share of the time limit. Check the host, or raise --time-limit.",
                .was_cut = true};
    }
    if (!answer.exit_code && !report.hostname.empty()) {
        return {
            .name = host.name,
            .problem = fmt::format(
                "its GPUs were not listed within {:g} s. A GPU or its driver may be stuck: check {} and dmesg there. "
                "If the driver is only slow to start, raise --reach-timeout.",
                builder.settings().reach_timeout_s, gpu_vendor.tool)};
    }
    return {.name = host.name, .problem = problem_in(builder, host, answer)};
}

Survey allocate_hosts(const Cluster& cluster, const LaunchSettings& settings) {
    const CommandBuilder builder(cluster, settings, find_caller(settings, {}));
    forwarding_of(builder);  // refuses a bad profile now, rather than after the wait
    if (!builder.needs_allocation()) return {};
    return {.allocation = std::make_shared<SlurmAllocation>(builder.salloc_argv())};
}

Survey survey_hosts(const Cluster& cluster, const LaunchSettings& settings, const std::string& test) {
    return survey_hosts(cluster, settings, test, allocate_hosts(cluster, settings));
}

Survey survey_hosts(const Cluster& cluster, const LaunchSettings& settings, const std::string& test, Survey survey) {
    const CommandBuilder builder(cluster, settings, find_caller(settings, survey));
    const AgentConfig config{.variables = forwarding_of(builder),
                             .command = {builder.program(test + "_test"), "--list-gpus"}};
    std::vector<Argv> commands;
    commands.reserve(cluster.hosts.size());
    for (const HostSpec& host : cluster.hosts)
        commands.push_back(builder.command_on(host, agent_argv(config), config.variables));
    survey.hosts.resize(commands.size());
    const auto take = [&](std::size_t index, const ChildOutcome& answer) {
        survey.hosts[index] = read_report(builder, cluster.hosts[index], answer);
    };
    const VariableSender sender(config.variables.set, config.channel);
    ask_hosts(commands, settings, take, sender.setup().input);
    return survey;
}

Finding missing_hosts_finding(const Cluster& cluster, const Survey& survey, int hosts_run_on) {
    std::map<std::string, Argv> names_of;
    for (const HostReport& host : survey.hosts) {
        if (std::ranges::count(cluster.hosts, host.name, &HostSpec::name) > 0)
            names_of[host.hostname].push_back(host.name);
    }
    std::string text = fmt::format("the test ran on {}, not {}", count_of(hosts_run_on, "host"), cluster.hosts.size());
    for (const auto& [hostname, names] : names_of) {
        if (names.size() > 1) text += fmt::format("; {} are the same host, {}", list_of(names), hostname);
    }
    return {Verdict::error, -1, "", text + ". Name each host only once."};
}

std::vector<Finding> findings_for(const HostsByProblem& problems, const Diagnosis& diagnosis) {
    std::vector<Finding> findings;
    findings.reserve(problems.size());
    for (const auto& [problem, hosts] : problems) {
        findings.push_back({.host = hosts.size() == 1 ? hosts[0] : "",
                            .text = fmt::format("{}: {}", name_hosts(hosts), problem),
                            .diagnosis = diagnosis});
    }
    return findings;
}

std::vector<Finding> survey_findings(const Cluster& cluster, const Survey& survey) {
    HostsByProblem hosts_with;
    for (const HostReport& host : survey.hosts) {
        if (host.problem.empty() || std::ranges::count(cluster.hosts, host.name, &HostSpec::name) == 0) continue;
        hosts_with[host.problem].push_back(host.name);
    }
    // A wrong key or a missing program looks much like a host that is down.
    return findings_for(
        hosts_with, unknown_cause("the test cannot be started there", "check that the host is up and has Rollcall"));
}

}  // namespace rollcall
