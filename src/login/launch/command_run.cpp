#include "core/text.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/job_output.hpp"
#include "login/launch/job_plan.hpp"
#include "login/launch/job_run.hpp"
#include "login/launch/supervision.hpp"
#include "login/launch/survey.hpp"

namespace rollcall {

int run_on_each_host(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                     const CommandJob& job) {
    const CommandBuilder builder(cluster, settings, find_caller(settings, survey));
    const Forwarding forwarding = forwarding_of(builder);
    const JobFiles files(builder, forwarding);
    const JobPlan plan = plan_command({builder, survey, forwarding, files.folder()}, job);
    // Rollcall's own lines go to the standard error, so that the standard output has only the command's.
    JobOutput output(std::nullopt);
    for (const std::string& note : plan.notes) output.print_line("note:", note, true);
    for (const Finding& finding : plan.findings)
        output.print_line(finding.kind == Verdict::skipped ? "SKIPPED:" : "error:", finding.text, true);
    if (!plan.findings.empty()) return exit_code(verdict_of(plan.findings));

    const auto logs = settings.log_folder.empty() ? "" : make_log_folder(settings.log_folder, "command");
    BlockedSignals interrupts;
    const auto show = [&](std::string_view line, bool is_error) {
        output.print(line, is_error);
        return false;
    };
    const LauncherExit launcher_exit =
        supervise(plan, {show, 0, files.agent_commands("stop", cluster.hosts)}, interrupts);
    const FetchedFiles fetched = files.fetch(logs);
    files.remove(fetched);
    for (const std::string& problem : fetched.problems) output.print_line("warning:", problem, true);
    if (!fetched.unanswered.empty())
        output.print_line(
            "warning:",
            list_of(fetched.unanswered) + " did not answer after the command. Check for leftover processes there.",
            true);
    if (!logs.empty()) output.print_line("Logs in", logs.string(), true);
    return interrupts.first() != 0 ? 128 + interrupts.first() : launcher_exit.exit_code;
}

std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const CommandJob& job) {
    const CommandBuilder builder(cluster, settings, find_caller(settings, survey));
    return plan_as_text(plan_command({builder, survey, forwarding_of(builder)}, job));
}

}  // namespace rollcall
