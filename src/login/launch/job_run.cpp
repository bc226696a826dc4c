#include "login/launch/job_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "core/node_names.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "login/agent/job_folder.hpp"
#include "login/launch/abandoned_runs.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/job_output.hpp"
#include "login/launch/job_plan.hpp"
#include "login/launch/pending_run.hpp"
#include "login/launch/supervision.hpp"
#include "login/launch/survey.hpp"
#include "report/terminal/table.hpp"
#include "store/default_file.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

/// After a process is lost, the others need this long for their roll call, and to store the run.
constexpr double test_grace_s = 15;

/// One test, from its plan to its stored run.
class TestJobRunner {
public:
    TestJobRunner(const CommandBuilder& builder, const Survey& survey, const TestJob& job)
        : builder_(builder), survey_(survey), job_(job), output_(job.output), files_(builder, forwarding_of(builder)) {
        TestJob remote = job;
        for (const std::string& named : take_flags(remote.flags, {"--results"}))
            job_.results = named == "none" ? std::nullopt : std::optional<std::filesystem::path>(named);
        if (job_.has_default_results) choose_results_file();
        transferred_ = take_transferred_files(remote.flags);
        require_usable(transferred_, job_.results);
        flag_value(remote.flags, {"--tag"});  // refuses one with no value now, rather than after the job
        // First, so that a flag of the user's that lacks its value cannot swallow one of these.
        Argv own{fmt::format("--results={}/{}", files_.folder(), agent_results_file)};
        for (const TransferredFile& file : transferred_)
            own.push_back(fmt::format("{}={}/{}", file.flag, files_.folder(), file.name));
        remote.flags.insert(remote.flags.begin(), own.begin(), own.end());
        plan_ = plan_test({builder, survey, forwarding_of(builder), files_.folder(), new_job_name()}, remote);
    }

    /// `unreachable` has the findings about the hosts that the job runs without.
    JobOutcome run(const std::vector<Finding>& unreachable) {
        std::optional<RunRecord> record;
        std::vector<Finding> findings = plan_.findings;
        for (const Finding& finding : unreachable) output_.print_line("warning:", finding.text, true);
        if (findings.empty()) {
            findings = launch();
            record = std::move(fetched_.record);
            may_be_on_hosts_ = !record && !(fetched_.unanswered.empty() && fetched_.problems.empty());
            const bool was_refused =
                exit_.exit_code == usage_exit_code || fetched_.outputs.contains(agent_usage_error_file);
            if (!record && was_refused && findings.empty()) {
                clean_up();
                return {.exit_code = usage_exit_code, .signal = interrupts_.first(), .problem = error_line_};
            }
            if (findings.empty()) findings = check_job_result(record);
        }
        findings.insert(findings.end(), unreachable.begin(), unreachable.end());
        if (!why_unstored_.empty()) findings.push_back({Verdict::incomplete, -1, "", why_unstored_});
        JobOutcome outcome{.record = record ? std::move(*record) : record_without_rows()};
        keep(outcome, findings);
        outcome.verdict = outcome.record.run.verdict;
        outcome.signal = interrupts_.first();
        outcome.was_cut = exit_.was_cut;
        outcome.unanswered = fetched_.unanswered;
        outcome.exit_code = exit_code(outcome.verdict, outcome.verdict == Verdict::incomplete ? outcome.signal : 0);
        const auto worst = std::ranges::max_element(outcome.record.findings, {}, &Finding::kind);
        if (worst != outcome.record.findings.end()) outcome.problem = worst->text;
        output_.print(printed_.empty() ? format_footer(outcome.record) : format_from_verdict(outcome.record));
        return outcome;
    }

private:
    void choose_results_file() {
        try {
            const DefaultFile chosen = choose_default_file(*job_.results, builder_.caller().environment);
            if (!chosen.warning.empty()) output_.print_line("warning:", chosen.warning, true);
            job_.results = chosen.path;
        } catch (const UsageError& error) {
            why_unstored_ = error.what();
            job_.results.reset();
        }
    }

    /// Returns findings if the job could not be started.
    std::vector<Finding> launch() {
        const std::string& logs = builder_.settings().log_folder;
        if (!logs.empty()) log_folder_ = make_log_folder(logs, job_.test);
        if (job_.results) {
            const Argv stored = store_abandoned_runs(builder_, *job_.results);
            if (!stored.empty())
                output_.print_line("# Note: also stored the runs that killed jobs had left on the hosts:",
                                   list_of(stored) + ".");
        }
        if (const auto& beside = job_.results ? job_.results : job_.pending_run_base)
            pending_.emplace(*beside, files_.folder(), host_names(builder_.cluster()),
                             pending_run_details(builder_, record_without_rows()));
        for (const std::string& note : plan_.notes) output_.print_line("# Note:", note);
        std::vector<Finding> findings;
        for (const TransferredFile& file : transferred_) {
            if (file.kind == TransferredFile::Kind::input && findings.empty()) findings = files_.send(file);
        }
        try {
            const SupervisionOptions options{[&](std::string_view line, bool is_error) { return show(line, is_error); },
                                             test_grace_s, files_.agent_commands("stop", builder_.cluster().hosts),
                                             job_.test == fabric_test ? search_grace_s : 0.0,
                                             builder_.settings().limit};
            if (findings.empty()) exit_ = supervise(plan_, options, interrupts_);
        } catch (const Failure& failure) {
            findings.push_back({Verdict::error, -1, "", failure.what()});
        }
        fetched_ = files_.fetch(log_folder_);
        if (!fetched_.unanswered.empty() && builder_.settings().limit.has_ended()) exit_.was_cut = true;
        return findings;
    }

    /// Replaces the paths in the job's folder with the paths that the user gave.
    std::string with_user_paths(std::string text) const {
        const auto rename = [&](std::string_view name, const std::string& path) {
            const std::string old = fmt::format("{}/{}", files_.folder(), name);
            for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += path.size())
                text.replace(at, old.size(), path);
        };
        for (const TransferredFile& file : transferred_) rename(file.name, file.path);
        rename(agent_results_file, job_.results.value_or("none"));
        return text;
    }

    /// The test's footer is withheld until the run is stored here, because a failure to store changes the verdict.
    bool show(std::string_view line, bool is_error) {
        if (is_error) {
            const bool is_ours = line.starts_with("error: ");
            if (!is_error_line_ours_ && (is_ours || error_line_.empty()) && !line.starts_with("--") &&
                !is_launcher_noise(line)) {
                error_line_ = with_user_paths(std::string(trim(line.substr(is_ours ? 7 : 0))));
                is_error_line_ours_ = is_ours;
            }
            output_.print(with_user_paths(std::string(line)), true);
            return false;
        }
        if (line.starts_with("# Verdict: ") || line.starts_with("# Finding: ")) {
            printed_.emplace_back(trim(line.substr(2)));
        }
        const bool is_deferred = printed_.empty()
                                     ? line.starts_with("# Stored in ") || line.starts_with("# Writing JSON ")
                                     : line.starts_with('#');
        if (!is_deferred) output_.print(with_user_paths(std::string(line)));
        return !printed_.empty();
    }

    std::string how_it_ended() const {
        const bool is_of_one_host = plan_.launcher == LauncherKind::ssh || plan_.launcher == LauncherKind::local;
        return fmt::format("{} ended with code {}{}",
                           is_of_one_host ? "the job on " + builder_.cluster().hosts[exit_.first].name
                                          : std::string(name_of(plan_.launcher)),
                           exit_.exit_code, error_line_.empty() ? "" : fmt::format(" ({})", error_line_));
    }

    std::vector<Finding> check_job_result(const std::optional<RunRecord>& record) {
        std::vector<Finding> findings;
        findings.reserve(fetched_.problems.size());
        for (const std::string& problem : fetched_.problems) findings.push_back({Verdict::incomplete, -1, "", problem});
        const bool has_verdict = record && !record->run.finished.empty();
        if (!fetched_.unanswered.empty()) {
            const std::string text =
                fmt::format("{} did not answer after the job. Check the host. The job's files remain in {} there.",
                            list_of(fetched_.unanswered), files_.folder());
            const std::string host = fetched_.unanswered.size() == 1 ? fetched_.unanswered[0] : "";
            if (!has_verdict || !log_folder_.empty())
                findings.push_back(
                    {.kind = Verdict::incomplete,
                     .host = host,
                     .text = text,
                     .diagnosis = unknown_cause("did not answer after the job", "check that the host is up")});
            if (has_verdict && log_folder_.empty()) output_.print_line("warning:", text, true);
        }
        if (!has_verdict) {
            for (const std::string& line : printed_)
                output_.print_line("# The test printed this, but did not store it:", line);
        }
        if (exit_.was_cut && (!has_verdict || record->run.verdict == Verdict::incomplete)) {
            findings.push_back({Verdict::incomplete, -1, "", "the time limit ended the job."});
        } else if (!has_verdict) {
            findings.push_back(
                interrupts_.first() != 0
                    ? Finding{Verdict::incomplete, -1, "", fmt::format("signal {} ended the job.", interrupts_.first())}
                    : Finding{Verdict::error, -1, "",
                              fmt::format("the job recorded no verdict: {}. Look for the cause in the job's output.",
                                          how_it_ended())});
        } else if (record->run.verdict < Verdict::incomplete && record->run.processes != plan_.processes) {
            findings.push_back(
                {Verdict::error, -1, "",
                 fmt::format("{} processes were started, but the run had {}: they started as separate jobs. "
                             "Check that the launcher belongs to the MPI that Rollcall was built with.",
                             plan_.processes, record->run.processes)});
        } else if (record->run.verdict < Verdict::incomplete &&
                   record->run.hosts < std::ssize(builder_.cluster().hosts)) {
            findings.push_back(missing_hosts_finding(builder_.cluster(), survey_, record->run.hosts));
        } else if (record->run.verdict == Verdict::pass && exit_.exit_code != 0) {
            output_.print_line("warning:", fmt::format("the run is recorded as PASS, but {}.", how_it_ended()), true);
        }
        return findings;
    }

    RunRecord record_without_rows() const {
        Argv command = job_.flags;
        command.insert(command.begin(), job_.test + "_test");
        RunRecord record{.run = {.run_id = new_run_id(),
                                 .test = job_.test,
                                 .hosts = static_cast<int>(builder_.cluster().hosts.size()),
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
        add_listed_names(record);
        redact(record);
        return record;
    }

    /// Nothing else tells that the run was meant for a host without ranks, or by which other name a host is reached.
    void add_listed_names(RunRecord& record) const {
        std::erase_if(record.facts, [](const Fact& fact) { return fact.key == listed_name_key; });
        std::map<std::string_view, std::string_view> hostnames;
        for (const HostReport& report : survey_.hosts) {
            if (!report.hostname.empty()) hostnames[report.name] = report.hostname;
        }
        std::set<std::string_view> with_ranks;
        for (const Rank& rank : record.ranks) with_ranks.insert(rank.host);
        for (const HostSpec& host : builder_.cluster().hosts) {
            const std::string_view hostname = hostnames.try_emplace(host.name, host.name).first->second;
            if (hostname != host.name || !with_ranks.contains(hostname))
                record.facts.push_back({std::string(hostname), listed_name_key, host.name});
        }
    }

    /// Saves the run and its output files. If that fails, the hosts keep their copies.
    void keep(JobOutcome& outcome, const std::vector<Finding>& findings) {
        RunRecord& record = outcome.record;
        add_listed_names(record);
        record.run.command = with_user_paths(record.run.command);
        for (Fact& fact : record.facts) fact.value = with_user_paths(fact.value);
        for (Finding& finding : record.findings) finding.text = with_user_paths(finding.text);
        for (const std::string& note : plan_.notes) record.facts.push_back({"", Fact::note_key, note});
        record.findings.insert(record.findings.end(), findings.begin(), findings.end());
        record.run.verdict = verdict_of(record.findings);
        redact(record);

        bool is_all_kept = true;
        const auto attempt = [&](const auto& write) {
            try {
                write();
            } catch (const std::runtime_error& error) {
                const std::string location = fetched_.hosts_with_files.empty()
                                                 ? ""
                                                 : fmt::format(" The job's files stay in {} on {}.", files_.folder(),
                                                               fetched_.hosts_with_files[0].name);
                record.findings.push_back({Verdict::incomplete, -1, "", error.what() + location});
                record.run.verdict = verdict_of(record.findings);
                is_all_kept = false;
            }
        };
        for (const TransferredFile& file : transferred_) {
            attempt([&] {
                if (const std::string path = write_output_file(file, fetched_, record); !path.empty())
                    output_.print_line("# Wrote", path);
            });
        }
        if (!log_folder_.empty()) output_.print_line("# Logs in", log_folder_.string());
        attempt([&] {
            if (!job_.results) return;
            RunWriter(*job_.results, record).publish(record);
            if (pending_) pending_->mark_stored();
            outcome.run_id = record.run.run_id;
            output_.print_line("# Stored in", fmt::format("{} as run {}", job_.results->string(), outcome.run_id));
        });
        if (is_all_kept) clean_up();
    }

    void clean_up() {
        files_.remove(fetched_);
        if (pending_ && !may_be_on_hosts_) pending_->remove();
    }

    const CommandBuilder& builder_;
    const Survey& survey_;
    TestJob job_;
    JobOutput output_;
    JobFiles files_;
    BlockedSignals interrupts_;
    std::string started_ = utc_now();
    std::vector<TransferredFile> transferred_;
    JobPlan plan_;
    std::filesystem::path log_folder_;
    std::optional<PendingRun> pending_;
    bool may_be_on_hosts_ = false;  ///< the run may be on a host that did not send it
    std::string why_unstored_;      ///< set when no default file is writable
    LauncherExit exit_;
    FetchedFiles fetched_;
    Argv printed_;            ///< the verdict and findings that the test printed
    std::string error_line_;  ///< Rollcall's first error, or else the launcher's first line
    bool is_error_line_ours_ = false;
};

}  // namespace

JobOutcome run_job(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey, const TestJob& job) {
    const ReachableHosts reachable = reachable_hosts(job.test, cluster, survey);
    const CommandBuilder builder(reachable.cluster, settings, find_caller(settings, survey));
    return TestJobRunner(builder, survey, job).run(reachable.unreachable);
}

std::string job_commands(const Cluster& cluster, const LaunchSettings& settings, const Survey& survey,
                         const TestJob& job) {
    const CommandBuilder builder(cluster, settings, find_caller(settings, survey));
    TestJob alone = job;
    if (!flag_value(job.flags, {"--results"}))
        alone.flags.push_back("--results=" + job.results.value_or("none").string());
    return plan_as_text(plan_test({builder, survey, forwarding_of(builder)}, alone));
}

}  // namespace rollcall
