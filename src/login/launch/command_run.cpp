#include "core/text.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/job_plan.hpp"
#include "login/launch/job_run.hpp"
#include "login/launch/screen.hpp"
#include "login/launch/supervision.hpp"
#include "login/launch/survey.hpp"

namespace rollcall {

int run_on_each_host(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                     const CommandJob& job) {
    const Route route(cluster, settings, find_caller(settings, survey));
    const Forwarding forwarding = forwarding_of(route);
    const JobFiles files(route, forwarding);
    const JobPlan plan = plan_command({route, survey, forwarding, files.folder()}, job);
    // The standard output is the command's alone.
    Screen screen(std::nullopt);
    for (const std::string& note : plan.notes) screen.say("note:", note, true);
    for (const Finding& finding : plan.findings)
        screen.say(finding.kind == Verdict::skipped ? "SKIPPED:" : "error:", finding.text, true);
    if (!plan.findings.empty()) return exit_code(verdict_of(plan.findings));

    const auto logs = settings.log_folder.empty() ? "" : make_log_folder(settings.log_folder, "command");
    Interrupts interrupts;
    const auto show = [&](std::string_view line, bool is_error) {
        screen.print(line, is_error);
        return false;
    };
    const Ending ending = supervise(plan, {show, 0, files.errands("stop", cluster.machines)}, interrupts);
    const Haul haul = files.fetch(logs);
    files.remove(haul);
    for (const std::string& problem : haul.problems) screen.say("warning:", problem, true);
    if (!haul.silent.empty()) screen.say("warning:", list_of(haul.silent) + " did not answer after the command.", true);
    if (!logs.empty()) screen.say("Logs in", logs.string(), true);
    return interrupts.first() != 0 ? 128 + interrupts.first() : ending.exit_code;
}

std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const CommandJob& job) {
    const Route route(cluster, settings, find_caller(settings, survey));
    return plan_as_text(plan_command({route, survey, forwarding_of(route)}, job));
}

}  // namespace rollcall
