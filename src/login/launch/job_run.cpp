#include "login/launch/job_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "login/agent/job_folder.hpp"
#include "login/launch/abandoned_runs.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/job_plan.hpp"
#include "login/launch/screen.hpp"
#include "login/launch/supervision.hpp"
#include "login/launch/survey.hpp"
#include "login/launch/ticket.hpp"
#include "report/terminal/table.hpp"
#include "store/default_file.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

/// The survivors of a casualty need this long for their roll call, and to store the run.
constexpr double test_grace_s = 15;

/// One test, from its plan to its stored run.
class TestRun {
public:
    TestRun(const Route& route, const Survey& survey, const TestJob& job)
        : route_(route), survey_(survey), job_(job), screen_(job.output), files_(route, forwarding_of(route)) {
        TestJob remote = job;
        for (const std::string& named : take_flags(remote.flags, {"--results"}))
            job_.results = named == "none" ? std::nullopt : std::optional<std::filesystem::path>(named);
        if (job_.has_default_results) choose_results_file();
        carried_ = take_carried_files(remote.flags);
        require_usable(carried_, job_.results);
        flag_value(remote.flags, {"--tag"});  // refuses one with no value now, rather than after the job
        // First, so that a flag of the user's that lacks its value cannot swallow one of these.
        Words own{fmt::format("--results={}/{}", files_.folder(), agent_results)};
        for (const CarriedFile& file : carried_)
            own.push_back(fmt::format("{}={}/{}", file.flag, files_.folder(), file.name));
        remote.flags.insert(remote.flags.begin(), own.begin(), own.end());
        plan_ = plan_test({route, survey, forwarding_of(route), files_.folder(), new_job_name()}, remote);
    }

    /// `absences` are of the hosts that the job goes without.
    JobOutcome run(const std::vector<Finding>& absences) {
        std::optional<RunRecord> record;
        std::vector<Finding> findings = plan_.findings;
        for (const Finding& absence : absences) screen_.say("warning:", absence.text, true);
        if (findings.empty()) {
            findings = launch();
            record = std::move(haul_.record);
            is_run_away_ = !record && !(haul_.silent.empty() && haul_.problems.empty());
            const bool was_refused = ending_.exit_code == usage_exit_code || haul_.outputs.contains(agent_refusal);
            if (!record && was_refused && findings.empty()) {
                tidy_up();
                return {.exit_code = usage_exit_code, .signal = interrupts_.first(), .problem = complaint_};
            }
            if (findings.empty()) findings = doubts_about(record);
        }
        findings.insert(findings.end(), absences.begin(), absences.end());
        if (!why_unstored_.empty()) findings.push_back({Verdict::incomplete, -1, "", why_unstored_});
        JobOutcome outcome{.record = record ? std::move(*record) : bare_record()};
        keep(outcome, findings);
        outcome.verdict = outcome.record.run.verdict;
        outcome.signal = interrupts_.first();
        outcome.exit_code = exit_code(outcome.verdict, outcome.verdict == Verdict::incomplete ? outcome.signal : 0);
        const auto worst = std::ranges::max_element(outcome.record.findings, {}, &Finding::kind);
        if (worst != outcome.record.findings.end()) outcome.problem = worst->text;
        screen_.print(printed_.empty() ? format_footer(outcome.record) : format_from_verdict(outcome.record));
        return outcome;
    }

private:
    void choose_results_file() {
        try {
            const DefaultFile chosen = choose_default_file(*job_.results, route_.caller().environment);
            if (!chosen.warning.empty()) screen_.say("warning:", chosen.warning, true);
            job_.results = chosen.path;
        } catch (const UsageError& error) {
            why_unstored_ = error.what();
            job_.results.reset();
        }
    }

    /// Returns why it could not.
    std::vector<Finding> launch() {
        const std::string& logs = route_.settings().log_folder;
        if (!logs.empty()) log_folder_ = make_log_folder(logs, job_.test);
        if (job_.results) {
            const Words stored = store_abandoned_runs(route_, *job_.results);
            if (!stored.empty()) screen_.say("# Note: also stored what ended jobs had left:", list_of(stored) + ".");
        }
        if (const auto& beside = job_.results ? job_.results : job_.ticket_beside)
            ticket_.emplace(*beside, files_.folder(), host_names(route_.cluster()),
                            ticket_details(route_, bare_record()));
        for (const std::string& note : plan_.notes) screen_.say("# Note:", note);
        std::vector<Finding> findings;
        for (const CarriedFile& file : carried_) {
            if (file.kind == CarriedFile::Kind::input && findings.empty()) findings = files_.send(file);
        }
        try {
            const Supervision supervision{[&](std::string_view line, bool is_error) { return show(line, is_error); },
                                          test_grace_s, files_.errands("stop", route_.cluster().machines),
                                          job_.test == fabric_test ? search_grace_s : 0.0};
            if (findings.empty()) ending_ = supervise(plan_, supervision, interrupts_);
        } catch (const Failure& failure) {
            findings.push_back({Verdict::error, -1, "", failure.what()});
        }
        haul_ = files_.fetch(log_folder_);
        return findings;
    }

    /// The files in the job's folder, under the names that the user knows.
    std::string renamed(std::string text) const {
        const auto rename = [&](std::string_view name, const std::string& path) {
            const std::string old = fmt::format("{}/{}", files_.folder(), name);
            for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += path.size())
                text.replace(at, old.size(), path);
        };
        for (const CarriedFile& file : carried_) rename(file.name, file.path);
        rename(agent_results, job_.results.value_or("none"));
        return text;
    }

    /// The footer waits until the run is stored here, which may yet change the verdict.
    bool show(std::string_view line, bool is_error) {
        if (is_error) {
            const bool is_ours = line.starts_with("error: ");
            if (!is_complaint_ours_ && (is_ours || complaint_.empty()) && !line.starts_with("--") &&
                !is_launcher_chatter(line)) {
                complaint_ = renamed(std::string(trim(line.substr(is_ours ? 7 : 0))));
                is_complaint_ours_ = is_ours;
            }
            screen_.print(renamed(std::string(line)), true);
            return false;
        }
        if (line.starts_with("# Verdict: ") || line.starts_with("# Finding: ")) {
            printed_.emplace_back(trim(line.substr(2)));
        }
        const bool is_held = printed_.empty() ? line.starts_with("# Stored in ") || line.starts_with("# Writing JSON ")
                                              : line.starts_with('#');
        if (!is_held) screen_.print(renamed(std::string(line)));
        return !printed_.empty();
    }

    std::string how_it_ended() const {
        const bool is_of_one_host = plan_.starter == Starter::ssh || plan_.starter == Starter::local;
        return fmt::format("{} ended with code {}{}",
                           is_of_one_host ? "its part on " + route_.cluster().machines[ending_.first].name
                                          : std::string(name_of(plan_.starter)),
                           ending_.exit_code, complaint_.empty() ? "" : fmt::format(" ({})", complaint_));
    }

    std::vector<Finding> doubts_about(const std::optional<RunRecord>& record) {
        std::vector<Finding> findings;
        findings.reserve(haul_.problems.size());
        for (const std::string& problem : haul_.problems) findings.push_back({Verdict::incomplete, -1, "", problem});
        const bool has_verdict = record && !record->run.finished.empty();
        if (!haul_.silent.empty()) {
            const std::string text = fmt::format("{} did not answer after the job. Its files stay in {} there.",
                                                 list_of(haul_.silent), files_.folder());
            const std::string host = haul_.silent.size() == 1 ? haul_.silent[0] : "";
            if (!has_verdict || !log_folder_.empty()) findings.push_back({Verdict::incomplete, -1, host, text});
            if (has_verdict && log_folder_.empty()) screen_.say("warning:", text, true);
        }
        if (!has_verdict) {
            for (const std::string& line : printed_) screen_.say("# Seen, but not recorded:", line);
            findings.push_back(
                interrupts_.first() != 0
                    ? Finding{Verdict::incomplete, -1, "", fmt::format("signal {} ended the job.", interrupts_.first())}
                    : Finding{Verdict::error, -1, "", fmt::format("the job recorded no verdict: {}.", how_it_ended())});
        } else if (record->run.verdict < Verdict::incomplete && record->run.processes != plan_.processes) {
            findings.push_back({Verdict::error, -1, "",
                                fmt::format("{} processes were started, but the run had {}: they did not join up. "
                                            "Check that the launcher belongs to the MPI that Rollcall was built with.",
                                            plan_.processes, record->run.processes)});
        } else if (record->run.verdict < Verdict::incomplete &&
                   record->run.hosts < std::ssize(route_.cluster().machines)) {
            findings.push_back(missing_hosts_finding(route_.cluster(), survey_, record->run.hosts));
        } else if (record->run.verdict == Verdict::pass && ending_.exit_code != 0) {
            screen_.say("warning:", fmt::format("the run is recorded as PASS, but {}.", how_it_ended()), true);
        }
        return findings;
    }

    RunRecord bare_record() const {
        Words command = job_.flags;
        command.insert(command.begin(), job_.test + "_test");
        RunRecord record{.run = {.run_id = new_run_id(),
                                 .test = job_.test,
                                 .hosts = static_cast<int>(route_.cluster().machines.size()),
                                 .started = started_,
                                 .finished = utc_now(),
                                 .program = command.front(),
                                 .version = std::string(version()),
                                 .command = shell_line(command)}};
        Environment tags = job_.tags;
        for (const std::string& tag : take_flags(command, {"--tag"})) {
            if (const std::size_t equals = tag.find('='); equals != std::string::npos)
                tags.emplace(tag.substr(0, equals), tag.substr(equals + 1));
        }
        for (const auto& [key, value] : tags) record.facts.push_back({"", Fact::tag_prefix + key, value});
        // With no ranks, nothing else tells which hosts the run was meant for.
        for (const Machine& machine : route_.cluster().machines) {
            const auto report = std::ranges::find(survey_.hosts, machine.name, &HostReport::name);
            const bool has_own_name = report != survey_.hosts.end() && !report->own_name.empty();
            record.facts.push_back({has_own_name ? report->own_name : machine.name, "launch.host", machine.name});
        }
        redact(record);
        return record;
    }

    /// What cannot be kept here stays on the hosts.
    void keep(JobOutcome& outcome, const std::vector<Finding>& findings) {
        RunRecord& record = outcome.record;
        record.run.command = renamed(record.run.command);
        for (Fact& fact : record.facts) fact.value = renamed(fact.value);
        for (Finding& finding : record.findings) finding.text = renamed(finding.text);
        for (const std::string& note : plan_.notes) record.facts.push_back({"", Fact::note_key, note});
        record.findings.insert(record.findings.end(), findings.begin(), findings.end());
        record.run.verdict = verdict_of(record.findings);
        redact(record);

        bool is_all_kept = true;
        const auto attempt = [&](const auto& write) {
            try {
                write();
            } catch (const std::runtime_error& error) {
                const std::string whereabouts =
                    haul_.holders.empty()
                        ? ""
                        : fmt::format(" The job's files stay in {} on {}.", files_.folder(), haul_.holders[0].name);
                record.findings.push_back({Verdict::incomplete, -1, "", error.what() + whereabouts});
                record.run.verdict = verdict_of(record.findings);
                is_all_kept = false;
            }
        };
        for (const CarriedFile& file : carried_) {
            attempt([&] {
                if (const std::string path = deliver(file, haul_, record); !path.empty()) screen_.say("# Wrote", path);
            });
        }
        if (!log_folder_.empty()) screen_.say("# Logs in", log_folder_.string());
        attempt([&] {
            if (!job_.results) return;
            RunWriter(*job_.results, record).publish(record);
            if (ticket_) ticket_->mark_stored();
            outcome.run_id = record.run.run_id;
            screen_.say("# Stored in", fmt::format("{} as run {}", job_.results->string(), outcome.run_id));
        });
        if (is_all_kept) tidy_up();
    }

    void tidy_up() {
        files_.remove(haul_);
        if (ticket_ && !is_run_away_) ticket_->tear_up();
    }

    const Route& route_;
    const Survey& survey_;
    TestJob job_;
    Screen screen_;
    JobFiles files_;
    Interrupts interrupts_;
    std::string started_ = utc_now();
    std::vector<CarriedFile> carried_;
    JobPlan plan_;
    std::filesystem::path log_folder_;
    std::optional<Ticket> ticket_;
    bool is_run_away_ = false;  ///< it may be on a host that did not hand it over
    std::string why_unstored_;  ///< when no default file will do
    Ending ending_;
    Haul haul_;
    Words printed_;          ///< the verdict and findings that the test printed
    std::string complaint_;  ///< Rollcall's first error, else the launcher's first line
    bool is_complaint_ours_ = false;
};

}  // namespace

JobOutcome run_job(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey, const TestJob& job) {
    const Turnout turnout = turnout_for(job.test, cluster, survey);
    const Route route(turnout.present, settings, find_caller(settings, survey));
    return TestRun(route, survey, job).run(turnout.absences);
}

std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const TestJob& job) {
    const Route route(cluster, settings, find_caller(settings, survey));
    TestJob alone = job;
    if (!flag_value(job.flags, {"--results"}))
        alone.flags.push_back("--results=" + job.results.value_or("none").string());
    return plan_as_text(plan_test({route, survey, forwarding_of(route)}, alone));
}

}  // namespace rollcall
