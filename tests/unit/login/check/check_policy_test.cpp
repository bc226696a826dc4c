#include "login/check/check_policy.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "core/diagnosis.hpp"
#include "login/launch/command_builder.hpp"
#include "login/matrix/resume.hpp"
#include "support/scratch.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::check {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// One launch on made-up hosts, which passes unless a test spoils it.
struct MadeUpJob {
    std::string test;
    std::string hosts;  ///< one letter each
    JobOutcome outcome;

    bool is(std::string_view wanted, char host) const {
        return test == wanted && hosts.find(host) != std::string::npos;
    }

    void find(Verdict kind, const std::string& host, const Diagnosis& diagnosis) {
        RunRecord& record = outcome.record;
        record.findings.push_back({.kind = kind,
                                   .host = host.empty() ? "" : host + ".own",
                                   .text = "it went wrong.",
                                   .diagnosis = diagnosis});
        record.run.verdict = verdict_of(record.findings);
        if (test != fabric_test) return;
        std::vector<HostStatus> statuses = host_statuses_in(record);
        std::erase_if(statuses, [&](const HostStatus& old) { return host.empty() || old.host == host + ".own"; });
        if (diagnosis.cause == Diagnosis::faulty_part) statuses.push_back({host + ".own", "", false, "broken"});
        set_host_statuses(record, statuses);
    }
    void blame(Verdict kind, const std::string& host) { find(kind, host, part_fault("broken", "replace it")); }
    void fail(Verdict kind) { find(kind, "", unknown_cause("it failed", "look")); }
};

class CheckOfHosts : public ::testing::Test {
protected:
    /// A host is named by a letter. Its findings use another name, as they do where a host has a domain.
    void add_hosts(std::string_view letters, std::size_t gpus = 2) {
        for (const char letter : letters) {
            const std::string name(1, letter);
            cluster_.hosts.push_back({name});
            survey_.hosts.push_back({name, "", std::vector<std::string>(gpus, "H100"), gpus > 0, name + ".own"});
        }
    }

    static MadeUpJob healthy_job(const matrix::PlacedCase& placed) {
        MadeUpJob job{placed.job.test};
        RunRecord& record = job.outcome.record;
        record = {.run = {.run_id = new_run_id(),
                          .test = job.test,
                          .ranks = placed.ranks,
                          .hosts = static_cast<int>(placed.cluster.hosts.size()),
                          .started = utc_now(),
                          .finished = utc_now(),
                          .verdict = Verdict::pass},
                  .rows = {{.bytes = 4, .dtype = "float", .time_us = 1, .wrong = 0}}};
        std::vector<HostStatus> statuses;
        for (const HostSpec& host : placed.cluster.hosts) {
            record.ranks.push_back({.rank = static_cast<int>(job.hosts.size()), .host = host.name + ".own"});
            statuses.push_back({host.name + ".own", "", true});
            job.hosts += host.name;
        }
        if (job.test == fabric_test) set_host_statuses(record, statuses);
        return job;
    }

    /// Each launch takes `launch_s_`. Returns the exit code.
    int check(const std::function<void(MadeUpJob&)>& spoil = [](MadeUpJob&) {}) {
        if (cluster_.hosts.empty()) add_hosts("abcde");
        const CheckPlan plan = plan_check(default_time_limit_s, std::vector{cluster_.hosts.size()});
        auto state = matrix::MatrixState::begin_check(scratch_ / "results.h5", plan_of(matrix_of(plan), cluster_, {}),
                                                      new_run_id());
        const matrix::MatrixActions actions{.run =
                                                [&](const matrix::PlacedCase& placed, const Survey&, std::size_t) {
                                                    MadeUpJob job = healthy_job(placed);
                                                    launches_.push_back(job.test + " " + job.hosts);
                                                    elapsed_s_ += launch_s_;
                                                    spoil(job);
                                                    return job.outcome;
                                                },
                                            .signal = [] { return 0; },
                                            .print_line = [&](const std::string& line) { printed_ += line + "\n"; }};
        const HostFiles files(scratch_ / "bad", scratch_ / "good", {});
        CheckPolicy policy({cluster_, survey_, host_kinds(cluster_, survey_, {}), plan, [&] { return elapsed_s_; }},
                           files, actions, state);
        const int code = run_launches(policy, actions, host_names(cluster_));
        stored_ = testing::read_run(scratch_ / "results.h5", state.run().run_id);
        EXPECT_EQ(state.summary().verdict, stored_.run.verdict) << "a report must give the same verdict";
        return code;
    }

    /// The first letter of each host's stored status.
    std::string statuses() const {
        std::string letters;
        for (const HostResult& host : stored_.host_results) letters += host.status.at(0);
        return letters;
    }

    std::string stored_findings() const {
        std::string text;
        for (const Finding& finding : stored_.findings) text += finding.text + "\n";
        return text;
    }

    testing::Scratch scratch_;
    Cluster cluster_;
    Survey survey_;
    double launch_s_ = 10;
    double elapsed_s_ = 0;
    std::vector<std::string> launches_;
    std::string printed_;
    RunRecord stored_;
};

TEST_F(CheckOfHosts, HealthyHostsRunEachStageOnceAndAreGood) {
    EXPECT_EQ(check(), 0);
    EXPECT_THAT(launches_, ElementsAre("preflight abcde", "burn abcde", "fabric abcde", "allreduce abcde",
                                       "allgather abcde", "reducescatter abcde", "alltoall abcde"));
    EXPECT_EQ(statuses(), "ggggg");
    EXPECT_EQ(stored_.host_results.at(0).host, "a.own");
    EXPECT_EQ(scratch_.read("good"), "a\nb\nc\nd\ne\n");
    EXPECT_TRUE(exists(scratch_ / "bad"));
    EXPECT_TRUE(is_check(stored_.run));
    EXPECT_EQ(testing::list_runs(scratch_ / "results.h5").size(), 8);
}

TEST_F(CheckOfHosts, OneSlowGpuIsSetAsideAndGivesSlow) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("burn", 'b')) job.blame(Verdict::slow, "b");
              }),
              1);
    EXPECT_EQ(launches_.at(2), "fabric acde");
    EXPECT_EQ(statuses(), "gbggg");
    EXPECT_EQ(scratch_.read("bad"), "b\n");
    EXPECT_THAT(printed_, HasSubstr("scontrol update NodeName=b State=DRAIN"));
}

TEST_F(CheckOfHosts, TheGravestFaultGivesTheExitCode) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'a')) job.blame(Verdict::corrupt, "a");
                  if (job.is("burn", 'd')) job.blame(Verdict::slow, "d");
              }),
              6);
    EXPECT_EQ(statuses(), "bggbg");
}

TEST_F(CheckOfHosts, AStageThatAHostEndedIsRepeatedForTheOthers) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("burn", 'a')) {
                      job.blame(Verdict::hung, "a");
                  } else if (job.is("burn", 'b')) {
                      job.blame(Verdict::hung, "b");
                  }
              }),
              5);
    EXPECT_THAT(std::vector(launches_.begin() + 1, launches_.begin() + 5),
                ElementsAre("burn abcde", "burn bcde", "burn cde", "fabric cde"));
    EXPECT_EQ(statuses(), "bbggg");
}

TEST_F(CheckOfHosts, ARepeatReplacesARunThatWasOnlyIncomplete) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (!job.is("burn", 'b')) return;
                  job.blame(Verdict::slow, "b");
                  job.fail(Verdict::incomplete);
              }),
              1);
    EXPECT_EQ(statuses(), "gbggg");
}

TEST_F(CheckOfHosts, ABusyOrBadlySetUpHostIsUntestedAndNotDrained) {
    scratch_.write("bad", "b\ne\n");
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'c')) job.find(Verdict::error, "c", setup_problem("a low limit", "raise it"));
                  if (job.is("burn", 'b')) job.find(Verdict::incomplete, "b", busy_gpu());
              }),
              4);
    EXPECT_EQ(statuses(), "guugg");
    EXPECT_EQ(stored_.host_results.at(1).reason, "another process uses the GPU");
    EXPECT_THAT(printed_, Not(HasSubstr("scontrol")));
    EXPECT_EQ(scratch_.read("bad"), "b\n") << "an earlier entry stays until its host is cleared";
}

TEST_F(CheckOfHosts, HostsThatCannotBeReachedOrStopAnsweringAreSetAside) {
    add_hosts("abcde");
    survey_.hosts[0] = {"a", "cannot be reached by ssh (no route). Check it."};
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (!job.is("allgather", 'c')) return;
                  job.fail(Verdict::error);
                  job.outcome.unanswered = {"c"};
              }),
              4);
    EXPECT_EQ(launches_.front(), "preflight bcde");
    EXPECT_THAT(launches_, Contains("allgather bde"));
    EXPECT_EQ(statuses(), "ugugg");
    EXPECT_EQ(stored_.host_results.at(0).reason, "cannot be reached by ssh");
}

TEST_F(CheckOfHosts, AFaultInTheLastCollectiveThatNamesNobodyLeavesNobodyGood) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.test == "alltoall") job.fail(Verdict::corrupt);
              }),
              6);
    EXPECT_EQ(statuses(), "uuuuu");
    EXPECT_EQ(scratch_.read("good"), "");
}

TEST_F(CheckOfHosts, AStageThatNamedNobodyIsRepeatedOnceTheSearchHasFoundTheHost) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'c') || job.is("burn", 'c')) job.fail(Verdict::hung);
                  if (job.is("fabric", 'c')) job.blame(Verdict::error, "c");
              }),
              5);
    EXPECT_THAT(std::vector(launches_.begin() + 1, launches_.begin() + 5),
                ElementsAre("fabric abcde", "preflight abde", "burn abde", "allreduce abde"));
    EXPECT_EQ(statuses(), "ggbgg");
}

TEST_F(CheckOfHosts, AHostThatOnlyReportedAnErrorIsClearedIfTheSearchFindsTheCause) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'c')) job.find(Verdict::error, "a", unknown_cause("a call failed", "look"));
                  if (job.is("fabric", 'c')) job.blame(Verdict::error, "c");
              }),
              4);
    EXPECT_EQ(statuses(), "ggbgg");
}

TEST_F(CheckOfHosts, AHostThatKeepsAStageFromFinishingIsUntestedAndTheOthersAreCleared) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'e')) job.find(Verdict::hung, "e", unknown_cause("a stalled start", "look"));
                  if (job.is("burn", 'a')) job.find(Verdict::error, "a", unknown_cause("a crash", "look"));
              }),
              5);
    EXPECT_THAT(std::vector(launches_.begin() + 1, launches_.begin() + 6),
                ElementsAre("preflight abcd", "burn abcd", "fabric abcd", "burn bcd", "allreduce bcd"));
    EXPECT_EQ(statuses(), "ugggu");
}

TEST_F(CheckOfHosts, AHostThatHungWithoutProofIsSearchedLastAndCanBeBad) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'a')) job.find(Verdict::hung, "a", unknown_cause("a stalled start", "look"));
                  if (job.is("fabric", 'a')) job.blame(Verdict::hung, "a");
              }),
              5);
    EXPECT_EQ(launches_.back(), "fabric bcda");
    EXPECT_EQ(statuses(), "bgggg");
}

TEST_F(CheckOfHosts, TheLastSearchCostsTheOtherHostsNothingIfItIsCut) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("preflight", 'a')) job.find(Verdict::hung, "a", unknown_cause("a stalled start", "look"));
                  if (!job.is("fabric", 'a')) return;
                  job.fail(Verdict::incomplete);
                  job.outcome.was_cut = true;
              }),
              5);
    EXPECT_EQ(statuses(), "ugggg");
}

TEST_F(CheckOfHosts, ASlowHostDoesNotExplainWrongDataThatNamedNobody) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.test == "preflight" && job.hosts.size() == 5) job.fail(Verdict::corrupt);
                  if (job.is("burn", 'b')) job.blame(Verdict::slow, "b");
              }),
              6);
    EXPECT_EQ(statuses(), "ubuuu");
}

TEST_F(CheckOfHosts, TheEndsOfABadLinkAreSetAsideSoThatTheOthersCanBeCleared) {
    EXPECT_EQ(
        check([](MadeUpJob& job) {
            if (!job.is("fabric", 'a')) return;
            job.fail(Verdict::error);
            set_host_statuses(job.outcome.record, {{"c.own", "", true}, {"d.own", "", true}, {"e.own", "", true}});
        }),
        4);
    EXPECT_EQ(launches_.at(3), "allreduce cde");
    EXPECT_EQ(statuses(), "uuggg");
}

TEST_F(CheckOfHosts, StagesThatTheLimitLeavesOutMakeTheHostsUntested) {
    launch_s_ = 145;
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("burn", 'b')) job.blame(Verdict::slow, "b");
              }),
              3);
    EXPECT_EQ(launches_.back(), "allreduce acde");
    EXPECT_EQ(statuses(), "ubuuu");
    EXPECT_THAT(stored_findings(), HasSubstr("the time limit left out allgather, reducescatter and alltoall. Raise"));
}

TEST_F(CheckOfHosts, AJobThatIsCutWhileItStartsBlamesNobody) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.test != "reducescatter") return;
                  job.outcome.record.rows.clear();
                  job.blame(Verdict::hung, "a");
                  job.outcome.was_cut = true;
              }),
              3);
    EXPECT_EQ(statuses(), "uuuuu");
    EXPECT_THAT(stored_findings(), HasSubstr("the time limit cut reducescatter and left out alltoall."));
}

TEST_F(CheckOfHosts, ASignalEndsTheCheckWithItsTable) {
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("burn", 'b')) job.blame(Verdict::slow, "b");
                  if (job.test != "fabric") return;
                  job.fail(Verdict::incomplete);
                  job.outcome.signal = SIGTERM;
              }),
              128 + SIGTERM);
    EXPECT_EQ(statuses(), "ubuuu");
    EXPECT_THAT(printed_, HasSubstr("Hosts: 0 good, 1 bad, 4 untested"));
}

TEST_F(CheckOfHosts, WhenNoHostIsLeftTheOtherStagesAreNotMissed) {
    add_hosts("a");
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.test == "burn") job.blame(Verdict::slow, "a");
              }),
              1);
    EXPECT_THAT(launches_, ElementsAre("preflight a", "burn a"));
}

TEST_F(CheckOfHosts, TheLastHostLeftIsGoodWithANoteOnItsNetwork) {
    add_hosts("ab");
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.is("burn", 'a')) job.blame(Verdict::corrupt, "a");
              }),
              6);
    EXPECT_EQ(statuses(), "bg");
    EXPECT_THAT(printed_, HasSubstr("Note: no network was tested on b"));
}

TEST_F(CheckOfHosts, TheLastHostLeftIsNotClearedOfAFailureThatTheOtherOnlyReported) {
    add_hosts("ab");
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.hosts != "ab") return;
                  job.fail(Verdict::error);
                  job.find(Verdict::error, "a", unknown_cause("a call failed", "look"));
              }),
              4);
    EXPECT_EQ(statuses(), "uu");
}

TEST_F(CheckOfHosts, TheSameFaultOnEveryHostIsSaidToBeShared) {
    add_hosts("ab");
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.test != "burn") return;
                  for (const char* host : {"a", "b"}) job.blame(Verdict::corrupt, host);
              }),
              6);
    EXPECT_EQ(statuses(), "uu");
    EXPECT_THAT(stored_findings(), HasSubstr("a and b are untested: burn found the same fault on each of them."));
}

TEST_F(CheckOfHosts, TheOnlyHostOfItsKindIsNotGoodIfItsNetworkFails) {
    add_hosts("abc", 8);
    add_hosts("d", 10);
    EXPECT_EQ(check([](MadeUpJob& job) {
                  if (job.hosts == "da") job.fail(Verdict::error);
              }),
              4);
    EXPECT_EQ(statuses(), "gggu");
}

TEST_F(CheckOfHosts, HostsThatLackGpusAreNotCleared) {
    add_hosts("a", 0);
    add_hosts("bcd", 8);
    add_hosts("e", 7);
    EXPECT_EQ(check(), 3);
    EXPECT_EQ(launches_.size(), 9);
    EXPECT_THAT(launches_, ::testing::IsSupersetOf({"alltoall bcd", "preflight a", "preflight e"}));
    EXPECT_EQ(statuses(), "ugggu");
    EXPECT_THAT(stored_findings(), HasSubstr("e is untested: it shows 7 GPUs, but its peers show 8."));
}

}  // namespace
}  // namespace rollcall::check
