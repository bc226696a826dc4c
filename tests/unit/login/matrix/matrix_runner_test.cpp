#include "login/matrix/matrix_runner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <csignal>

#include "core/text.hpp"
#include "login/matrix/resume.hpp"
#include "matrix_text.hpp"
#include "store/results_reader.hpp"
#include "support/scratch.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::matrix {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string three_cases =
    "sizes: 1K\nlayouts: [{name: L, tests: {allreduce: {min_busbw: 5}, reduce: , gather: }}]\n";

/// Stands for a SIGKILL: nothing of the matrix runs after it.
struct Killed {};

/// A matrix on made-up hosts, with a real results file.
class MatrixRunnerTest : public ::testing::Test {
protected:
    static JobOutcome passing(const PlacedCase& placed) {
        const auto hosts = static_cast<int>(placed.cluster.hosts.size());
        const auto has = [&](const char* flag) { return std::ranges::count(placed.job.flags, flag) > 0; };
        return {.record = {.run = {.run_id = new_run_id(),
                                   .test = placed.job.test,
                                   .ranks = placed.ranks,
                                   .hosts = hosts,
                                   .verdict = Verdict::pass,
                                   .max_bytes = KiB,
                                   .min_busbw = has("--min-busbw") ? 5.0 : 0},
                           .rows = {{.bytes = KiB, .dtype = "float", .time_us = 1, .busbw = 7, .wrong = 0}}}};
    }

    static void end_in(JobOutcome& outcome, Verdict verdict, const std::string& host = "") {
        outcome.record.run.verdict = verdict;
        outcome.record.findings.push_back({verdict, -1, host, "a fault."});
    }

    /// `abcd/2` is the hosts a to d in groups of two.
    static std::string describe_job(const PlacedCase& placed) {
        std::string text;
        for (const HostSpec& host : placed.cluster.hosts) text += host.name;
        const auto flag = std::ranges::find(placed.job.flags, "--group-hosts");
        return flag == placed.job.flags.end() ? text : text + "/" + flag[1];
    }

    /// One host for each letter, and no preflight.
    void use_hosts(std::string_view letters, std::string_view layouts, std::string_view tests) {
        cluster_.hosts.clear();
        for (const char letter : letters) cluster_.hosts.push_back({.name = {letter}});
        yaml_ = fmt::format("sizes: 1K\nlayouts: [{}]\ntests: {}\n", layouts, tests);
        policy_.has_preflight = false;
    }

    /// For each case in the file, the names of the hosts that it did not cover, joined.
    std::vector<std::string> uncovered() const {
        const reports::Report report = stored_report();
        std::vector<std::string> names;
        for (const reports::MatrixLine& line : report.matrices.at(0).cases)
            names.push_back(fmt::format("{}", fmt::join(line.coverage.uncovered, "")));
        return names;
    }

    Survey survey_of(const Cluster& cluster) const {
        Survey survey;
        for (const HostSpec& host : cluster.hosts) {
            survey.hosts.push_back({host.name, host.name == unreachable_ ? "no route." : "",
                                    std::vector<std::string>(host.name == "a" ? 7 : 8), true, host.name + ".own"});
        }
        return survey;
    }

    /// Resumes if there is a file. `launchers_` then has each job's test and number of hosts.
    int attempt(const std::function<void(const std::string& job, JobOutcome&)>& inject_fault = [](auto&, auto&) {}) {
        const Matrix matrix = matrix_from(yaml_);
        const MatrixPlan plan = plan_of(matrix, cluster_, forwarded_);
        MatrixState state = exists(file_) ? MatrixState::resume(file_, plan) : MatrixState::begin(file_, plan);
        launchers_.clear();
        jobs_.clear();
        const auto keep = [&](const std::string& line) { printed_.push_back(line); };
        const MatrixActions actions{
            [&](const Cluster& cluster, const std::string&) { return survey_of(cluster); },
            [&](const PlacedCase& placed, const Survey&, std::size_t) {
                launchers_.push_back(fmt::format("{} {}", placed.job.test, placed.cluster.hosts.size()));
                jobs_.push_back(describe_job(placed));
                JobOutcome outcome = passing(placed);
                inject_fault(launchers_.back(), outcome);
                return outcome;
            },
            [&] { return signal_; },
            keep,
            keep,
            [&](const Cluster&, const Survey&, const RunSaver& take) { std::erase_if(abandoned_, take); }};
        const int code = run_matrix(matrix, cluster_, policy_, actions, state);
        report_ = state.report();
        return code;
    }

    reports::Report stored_report() const {
        std::vector<RunRecord> records;
        read_runs(
            file_, [](auto&) { return true; }, Timings::read,
            [&](RunRecord each) { records.push_back(std::move(each)); });
        return reports::make_report(records);
    }

    /// The report of the file, the matrix's own record in it, and the matrix's report must all agree.
    void expect_verdicts(Verdict whole, const std::vector<std::string>& cases) const {
        for (const reports::Report& report : {stored_report(), report_}) {
            EXPECT_EQ(report.verdict, whole);
            std::vector<std::string> words;
            for (const auto& line : report.matrices.at(0).cases)
                words.emplace_back(line.is_finished ? name_of(line.verdict) : "-");
            EXPECT_EQ(words, cases);
        }
        EXPECT_EQ(testing::list_runs(file_).back().verdict, whole);
    }

    /// Kills a new matrix while its second case has come this far.
    void abandon(Verdict verdict, int hosts = 3) {
        remove(file_);
        const auto kill = [&](const std::string& job, JobOutcome& outcome) {
            if (job != "reduce 3") return;
            if (verdict != Verdict::pass) end_in(outcome, verdict);
            outcome.record.run.finished = utc_now();
            outcome.record.run.hosts = hosts;
            outcome.record.facts.push_back({"", std::string(Fact::tag_prefix) + "case", "L reduce 1 KiB"});
            abandoned_.push_back(outcome.record);
            throw Killed();
        };
        EXPECT_THROW(attempt(kill), Killed);
    }

    std::string resume_refusal() {
        try {
            attempt();
        } catch (const UsageError& error) {
            return error.what();
        }
        return "resumed";
    }

    testing::Scratch scratch_;
    std::filesystem::path file_ = scratch_ / "m.h5";
    std::string yaml_ = three_cases;
    Cluster cluster_ = cluster_of({"a", "b", "c"});
    Environment forwarded_;
    HostPolicy policy_;
    std::string unreachable_;
    int signal_ = 0;
    std::vector<std::string> launchers_;
    std::vector<std::string> jobs_;  ///< as `describe_job` gives them
    std::vector<std::string> printed_;
    std::vector<RunRecord> abandoned_;  ///< on the hosts
    reports::Report report_;
};

TEST_F(MatrixRunnerTest, TheReportHasEachCaseAgainstItsLimitRightAfterTheHosts) {
    EXPECT_EQ(attempt(), 0);
    expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});
    EXPECT_THAT(printed_,
                Contains("[1/3] allreduce 1 KiB on all hosts with all GPUs (layout L): PASS, 7 GB/s (limit 5 GB/s)"));
    const std::string page = reports::format_markdown(stored_report());
    EXPECT_THAT(page, ::testing::StartsWith("# PASS: m, 3 of 3 cases passed"));
    EXPECT_EQ(page.find("\n\n|", page.find("\n| Host |")),
              page.find("\n\n| Layout | Test | Size | Variant | Bus bandwidth | Limit | Verdict |"));
    EXPECT_THAT(page, HasSubstr("| L | allreduce | 1 KiB | – | 7 GB/s | met (≥ 5 GB/s) | PASS |"));
}

TEST_F(MatrixRunnerTest, AFailedCaseStopsNoOtherAndIsNeverRepeated) {
    EXPECT_EQ(attempt([](const std::string& job, JobOutcome& outcome) {
                  if (job == "allreduce 3") end_in(outcome, Verdict::hung);
                  if (job == "reduce 3") throw Failure("cannot start.");
              }),
              5);
    EXPECT_EQ(attempt(), 5);
    EXPECT_THAT(launchers_, ElementsAre());
    expect_verdicts(Verdict::hung, {"HUNG", "ERROR", "PASS"});
}

TEST_F(MatrixRunnerTest, AFindingDescribesTheHostsAndGpusOfAFailedCase) {
    yaml_ = "sizes: 1K\ntests: reduce\nlayouts: [{nodes: 2, gpus_per_node: 4}, {nodes: 1}]";
    attempt([](const std::string& job, JobOutcome& outcome) {
        if (job.starts_with("reduce")) end_in(outcome, Verdict::hung);
    });
    ASSERT_EQ(report_.matrices.at(0).findings.size(), 1U);
    EXPECT_THAT(report_.matrices.at(0).findings[0].text,
                ::testing::StartsWith(
                    "reduce 1 KiB on 2 hosts with 4 GPUs each and reduce 1 KiB on 1 host with all GPUs hung (HUNG)."));
}

TEST_F(MatrixRunnerTest, FindingsThatDifferOnlyInTheHostArePrintedAsOne) {
    attempt([](const std::string&, JobOutcome& outcome) {
        outcome.record.run.verdict = Verdict::error;
        for (const std::string host : {"b", "c"})
            outcome.record.findings.push_back({Verdict::error, -1, host, host + ": a fault."});
    });
    EXPECT_THAT(printed_, ::testing::Not(Contains("    b: a fault.")));
    EXPECT_THAT(printed_, Contains("    b and c: a fault."));
}

TEST_F(MatrixRunnerTest, APassWithOtherHostsRanksOrLimitThanPlannedIsAnError) {
    EXPECT_EQ(attempt([](const std::string& job, JobOutcome& outcome) {
                  if (job == "allreduce 3") outcome.record.run.min_busbw = 0;
                  if (job == "reduce 3") outcome.record.run.hosts = 2;
                  if (job == "gather 3") outcome.record.run.ranks = 21;  // as if the host with 7 GPUs set the standard
              }),
              4);
    expect_verdicts(Verdict::error, {"ERROR", "ERROR", "ERROR"});
}

TEST_F(MatrixRunnerTest, ALayoutIsNeverShrunkToFit) {
    yaml_ = "sizes: 1K\ntests: reduce\nlayouts: [{nodes: 4}, {nodes: 2}]";
    EXPECT_EQ(attempt(), 4);
    EXPECT_THAT(jobs_, ElementsAre("abc", "ab", "bc"));
    expect_verdicts(Verdict::error, {"ERROR", "PASS"});
    EXPECT_THAT(uncovered(), ElementsAre("abc", ""));
    EXPECT_THAT(printed_, Contains(HasSubstr("the groups of the layout 2xall are not compared")));
}

TEST_F(MatrixRunnerTest, GroupsRunSideBySideAndTheHostsLeftOverGetARunWithPeers) {
    use_hosts("abcdefghijk", "{nodes: 2}, {nodes: 1}", "reduce");
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(jobs_, ElementsAre("abcdefghij/2", "defghijk/2", "abcdefghijk/1"));
    expect_verdicts(Verdict::pass, {"PASS", "PASS"});
    EXPECT_THAT(uncovered(), ElementsAre("", ""));
    EXPECT_THAT(printed_, Contains(HasSubstr("on 2 hosts with all GPUs, in 5 groups side by side: PASS")));
    EXPECT_THAT(printed_, Contains(HasSubstr("on 2 hosts with all GPUs, for k: PASS")));
    EXPECT_THAT(reports::format_markdown(stored_report()), ::testing::Not(HasSubstr("not covered")));
}

TEST_F(MatrixRunnerTest, ADiagnosticRunsOnAllHostsOrOnOneGroupAfterAnother) {
    use_hosts("abcde", "{nodes: 2}", "[burn, commgroups]");
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(jobs_, ElementsAre("abcde", "ab", "cd", "de"));
    EXPECT_THAT(uncovered(), ElementsAre("", ""));
}

TEST_F(MatrixRunnerTest, AHostOfAFailedGroupIsNotThePartnerOfAnotherAndALaterPassHidesNothing) {
    use_hosts("abcde", "{nodes: 2}", "commgroups");
    EXPECT_EQ(attempt([&](const std::string&, JobOutcome& outcome) {
                  if (jobs_.back() == "cd") end_in(outcome, Verdict::hung);
              }),
              5);
    EXPECT_THAT(jobs_, ElementsAre("ab", "cd", "be"));
    expect_verdicts(Verdict::hung, {"HUNG"});
    EXPECT_THAT(uncovered(), ElementsAre("cd"));
    EXPECT_THAT(printed_, Contains("    Not covered: c and d"));
    EXPECT_THAT(reports::format_markdown(stored_report()), HasSubstr("| c and d | 2xall commgroups |"));
}

TEST_F(MatrixRunnerTest, ACaseThatCannotStartIsNotTriedOnEveryGroup) {
    use_hosts("abcdef", "{nodes: 2}", "commgroups");
    EXPECT_EQ(attempt([](const std::string&, JobOutcome& outcome) { outcome = {.problem = "a bad flag"}; }), 4);
    EXPECT_THAT(jobs_, ElementsAre("ab"));
    EXPECT_THAT(uncovered(), ElementsAre("abcdef"));
}

TEST_F(MatrixRunnerTest, ACaseIsUnfinishedUntilItsLeftoverHostsHaveRunAndResumesWithThem) {
    use_hosts("abcde", "{nodes: 2}", "reduce");
    EXPECT_EQ(attempt([&](const std::string&, JobOutcome&) { signal_ = SIGTERM; }), 143);
    expect_verdicts(Verdict::incomplete, {"-"});
    EXPECT_THAT(uncovered(), ElementsAre("e"));
    EXPECT_THAT(printed_, Contains("    Not covered: e"));

    signal_ = 0;
    EXPECT_EQ(attempt([](const std::string&, JobOutcome& outcome) {
                  end_in(outcome, Verdict::incomplete), outcome.signal = SIGINT;
              }),
              130);
    EXPECT_THAT(uncovered(), ElementsAre("e"));
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(jobs_, ElementsAre("bcde/2"));
    expect_verdicts(Verdict::pass, {"PASS"});
    EXPECT_THAT(uncovered(), ElementsAre(""));
}

TEST_F(MatrixRunnerTest, AFetchedRunOfTheFirstGroupsDoesNotStandForTheLeftoverHosts) {
    use_hosts("abcde", "{name: L, nodes: 2}", "reduce");
    EXPECT_THROW(attempt([&](const std::string&, JobOutcome& outcome) {
                     outcome.record.run.finished = utc_now();
                     outcome.record.facts.push_back({"", std::string(Fact::tag_prefix) + "case", "L reduce 1 KiB"});
                     abandoned_.assign(2, outcome.record);
                     throw Killed();
                 }),
                 Killed);
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(jobs_, ElementsAre("bcde/2"));
    EXPECT_EQ(abandoned_.size(), 1U);
}

TEST_F(MatrixRunnerTest, ASkippedHostIsNotCoveredAndTheRestFormTheGroups) {
    use_hosts("abcde", "{nodes: 2}", "reduce");
    policy_.skips_bad_hosts = true;
    unreachable_ = "b";
    EXPECT_EQ(attempt(), 4);
    EXPECT_THAT(jobs_, ElementsAre("acde/2"));
    EXPECT_THAT(uncovered(), ElementsAre("b"));
}

TEST_F(MatrixRunnerTest, ACaseOfAnEarlierReleaseCoveredOnlyTheFirstHosts) {
    use_hosts("abcde", "{nodes: 2}", "reduce");
    MatrixState state = MatrixState::begin(file_, plan_of(matrix_from(yaml_), cluster_, {}));
    state.skip_host("b", Verdict::error);
    state.checkpoint();
    state.add({.run = {.run_id = new_run_id(), .test = "reduce", .hosts = 2, .verdict = Verdict::pass}}, 1, false);
    EXPECT_THAT(uncovered(), ElementsAre("bde"));
}

TEST_F(MatrixRunnerTest, ADryRunShowsEachRunAndGivesTheMasterAddressOnlyToThoseWithTheFirstHost) {
    use_hosts("abcde", "{nodes: 2, gpus_per_node: 1}", "reduce");
    const DryRun dry = dry_run(matrix_from(yaml_), cluster_, policy_, nullptr, [](const PlacedCase& placed) {
        return fmt::format("{} @{}\n", describe_job(placed),
                           settings_for(placed, {.master_address = "a-ib"}).master_address);
    });
    EXPECT_EQ(dry.text,
              "# [1/1] reduce 1 KiB on 2 hosts with 1 GPU each, in 2 groups side by side\nabcd/2 @a-ib\n"
              "# [1/1] reduce 1 KiB on 2 hosts with 1 GPU each, for e\nbcde/2 @\n");
}

TEST_F(MatrixRunnerTest, AMatrixWhoseCasesAreAllSkippedIsSkipped) {
    EXPECT_EQ(attempt([](const std::string& job, JobOutcome& outcome) {
                  if (job != "preflight 3") end_in(outcome, Verdict::skipped);
              }),
              0);
    expect_verdicts(Verdict::skipped, {"SKIPPED", "SKIPPED", "SKIPPED"});
}

TEST_F(MatrixRunnerTest, AKilledMatrixIsIncompleteUntilItIsResumed) {
    EXPECT_THROW(attempt([](const std::string& job, JobOutcome&) {
                     if (job == "reduce 3") throw Killed();
                 }),
                 Killed);
    const std::string page = reports::format_markdown(stored_report());
    EXPECT_THAT(page, ::testing::StartsWith("# INCOMPLETE: m, 1 of 3 cases passed"));
    EXPECT_THAT(page, HasSubstr("| L | gather | 1 KiB | – | – | no limit | INCOMPLETE (not run) |"));
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(launchers_, ElementsAre("preflight 3", "reduce 3", "gather 3"));
    expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});
}

TEST_F(MatrixRunnerTest, AVerdictReachedBeforeAKillIsFetchedAndKept) {
    for (const Verdict verdict : {Verdict::pass, Verdict::slow, Verdict::corrupt}) {
        abandon(verdict);
        EXPECT_EQ(attempt(), exit_code(verdict));
        EXPECT_THAT(launchers_, ElementsAre("preflight 3", "gather 3"));
        EXPECT_TRUE(abandoned_.empty());
        expect_verdicts(verdict, {"PASS", std::string(name_of(verdict)), "PASS"});
    }
    abandon(Verdict::pass, 2);
    EXPECT_EQ(attempt(), 4);
}

TEST_F(MatrixRunnerTest, AVerdictThatTheKillMayHaveCausedIsStoredAndItsCaseRunsAgain) {
    for (const Verdict verdict : {Verdict::incomplete, Verdict::hung}) {
        abandon(verdict);
        const std::string id = abandoned_.at(0).run.run_id;
        EXPECT_EQ(attempt(), 0);
        EXPECT_THAT(launchers_, ElementsAre("preflight 3", "reduce 3", "gather 3"));
        EXPECT_THAT(stored_report().matrices.at(0).repeated, Contains(id));
        expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});
    }
}

TEST_F(MatrixRunnerTest, OnlyACaseThatASignalInterruptedIsRepeated) {
    EXPECT_EQ(attempt([](const std::string& job, JobOutcome& outcome) {
                  if (job == "reduce 3") end_in(outcome, Verdict::incomplete), outcome.signal = SIGINT;
              }),
              130);
    expect_verdicts(Verdict::incomplete, {"PASS", "-", "-"});
    EXPECT_EQ(attempt(), 0);
    EXPECT_THAT(launchers_, ElementsAre("preflight 3", "reduce 3", "gather 3"));
    expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});
}

TEST_F(MatrixRunnerTest, AFaultFoundBeforeASignalIsKept) {
    EXPECT_EQ(attempt([&](const std::string& job, JobOutcome& outcome) {
                  if (job == "allreduce 3") end_in(outcome, Verdict::incomplete);
                  if (job == "reduce 3") end_in(outcome, Verdict::corrupt), outcome.signal = SIGTERM;
              }),
              6);
    EXPECT_EQ(attempt(), 6);
    expect_verdicts(Verdict::corrupt, {"INCOMPLETE", "CORRUPT", "PASS"});
}

TEST_F(MatrixRunnerTest, ASignalBetweenCasesEndsIt) {
    EXPECT_EQ(attempt([&](const std::string& job, JobOutcome&) { signal_ = job == "allreduce 3" ? SIGTERM : 0; }), 143);
    expect_verdicts(Verdict::incomplete, {"PASS", "-", "-"});
}

TEST_F(MatrixRunnerTest, ResumingWithOtherHostsCasesOrSettingsIsRefused) {
    forwarded_ = {{"NCCL_ALGO", "Ring"}};
    attempt();
    const auto with = [&](auto& member, std::decay_t<decltype(member)> value) {
        std::swap(member, value);
        std::string refusal = resume_refusal();
        member = value;
        return refusal;
    };
    EXPECT_THAT(with(cluster_, cluster_of({"a", "d", "c"})), HasSubstr("it had the host b where d is now"));
    EXPECT_THAT(with(cluster_, cluster_of({"a", "b"})), HasSubstr("c was among its hosts"));
    EXPECT_THAT(with(cluster_, cluster_of({"a", "b", "c", "d"})), HasSubstr("d was not among its hosts"));
    EXPECT_THAT(with(yaml_, three_cases + "env: {X: 1}"),
                HasSubstr("'L allreduce 1 KiB' had other GPUs, nodes or settings"));
    EXPECT_THAT(with(yaml_, three_cases + "variants: {v: }"), HasSubstr("where 'L allreduce 1 KiB v' is now"));
    EXPECT_THAT(with(yaml_, three_cases + "variants: {v: , w: }"), HasSubstr("it had 3 cases, not 6"));
    EXPECT_THAT(with(yaml_, std::string(three_cases).replace(three_cases.find('5'), 1, "6")),
                HasSubstr("another limit"));
    EXPECT_THAT(with(forwarded_, {}), HasSubstr("it was started with NCCL_ALGO=Ring"));
    EXPECT_THAT(with(forwarded_, {{"NCCL_ALGO", "Ring"}, {"FI_PROVIDER", "efa"}}),
                HasSubstr("FI_PROVIDER was not set"));
    EXPECT_EQ(with(forwarded_, {{"NCCL_ALGO", "Ring"}, {"NCCL_DEBUG", "INFO"}}), "resumed");
    EXPECT_EQ(with(yaml_, "# a remark\n" + three_cases), "resumed");
}

TEST_F(MatrixRunnerTest, AFailedPreflightStopsTheMatrixAndCountsUntilALaterOnePasses) {
    EXPECT_EQ(attempt([](const std::string&, JobOutcome& outcome) { end_in(outcome, Verdict::hung, "b.own"); }), 5);
    expect_verdicts(Verdict::hung, {"-", "-", "-"});
    EXPECT_THAT(printed_, Contains("To continue without b, add --skip-bad-hosts."));
    EXPECT_THAT(reports::format_markdown(stored_report()), HasSubstr("b failed the preflight."));
    const std::filesystem::path failed = scratch_ / "failed.h5";
    copy_file(file_, failed);
    EXPECT_EQ(attempt(), 0);
    expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});

    file_ = failed;
    policy_.has_preflight = false;
    EXPECT_EQ(attempt(), 5);
    expect_verdicts(Verdict::hung, {"PASS", "PASS", "PASS"});
}

TEST_F(MatrixRunnerTest, SkippedHostsStayOutAndNeverEndInPass) {
    policy_.skips_bad_hosts = true;
    unreachable_ = "c";
    EXPECT_THROW(attempt([](const std::string& job, JobOutcome& outcome) {
                     if (job == "preflight 2") end_in(outcome, Verdict::incomplete, "a.own");
                     if (job == "reduce 1") throw Killed();
                 }),
                 Killed);
    EXPECT_THAT(launchers_, ElementsAre("preflight 2", "preflight 1", "allreduce 1", "reduce 1"));
    policy_.skips_bad_hosts = false;
    unreachable_.clear();
    EXPECT_EQ(attempt(), 4);
    EXPECT_THAT(launchers_, ElementsAre("preflight 1", "reduce 1", "gather 1"));
    expect_verdicts(Verdict::error, {"PASS", "PASS", "PASS"});
    EXPECT_THAT(reports::format_markdown(stored_report()),
                HasSubstr("| INCOMPLETE | a failed its checks, and was left out"));
}

TEST_F(MatrixRunnerTest, AFaultOfEveryHostCannotBeSkipped) {
    policy_.skips_bad_hosts = true;
    EXPECT_EQ(attempt([](const std::string& job, JobOutcome& outcome) {
                  end_in(outcome, Verdict::error);
                  if (job == "preflight 3") end_in(outcome, Verdict::error, "b.own");
              }),
              4);
    EXPECT_THAT(launchers_, ElementsAre("preflight 3", "preflight 2"));
    expect_verdicts(Verdict::error, {"-", "-", "-"});
}

TEST_F(MatrixRunnerTest, AnUnreachableHostStopsItEvenWithoutAPreflight) {
    policy_.has_preflight = false;
    unreachable_ = "b";
    EXPECT_EQ(attempt(), 4);
    EXPECT_THAT(launchers_, ElementsAre());
    expect_verdicts(Verdict::error, {"-", "-", "-"});
}

TEST_F(MatrixRunnerTest, AFailedWriteIsRetriedAndEndsAsIncompleteIfItNeverSucceeds) {
    const std::filesystem::path aside = scratch_ / "aside.h5";
    const auto block = [&] { rename(file_, aside), create_directory(file_); };
    EXPECT_EQ(attempt([&](const std::string& job, JobOutcome&) {
                  if (job == "allreduce 3") block();
                  if (job == "gather 3") remove(file_), rename(aside, file_);
              }),
              0);
    expect_verdicts(Verdict::pass, {"PASS", "PASS", "PASS"});

    remove(file_);
    EXPECT_EQ(attempt([&](const std::string& job, JobOutcome&) {
                  if (job == "gather 3") block();
              }),
              3);
    EXPECT_THAT(reports::format_markdown(report_),
                AllOf(HasSubstr("# INCOMPLETE: m, 3 of 3"), HasSubstr("cannot store")));
}

}  // namespace
}  // namespace rollcall::matrix
