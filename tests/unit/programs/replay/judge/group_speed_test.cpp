#include "programs/replay/judge/group_speed.hpp"

#include <gmock/gmock.h>

#include "core/blamed_parts.hpp"
#include "judge/faults.hpp"
#include "support/made_up_replay.hpp"

namespace rollcall::replay {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::MadeUpReplay;
using testing::slow_rank;
using Members = std::vector<int>;

GroupJudgement judged(const MadeUpReplay& replay) { return judge_groups(replay.record(), std::nullopt); }

auto blames(const std::string& host, int rank) {
    return AllOf(Field(&Finding::kind, Verdict::slow), Field(&Finding::host, host), Field(&Finding::rank, rank),
                 Field(&Finding::diagnosis, Field(&Diagnosis::cause, host.empty() ? "" : Diagnosis::faulty_part)));
}

RunRecord with_findings(const MadeUpReplay& replay) {
    RunRecord record = replay.record();
    record.findings = judged(replay).findings;
    record.run.verdict = verdict_of(record.findings);
    identify_blamed_parts(record);
    return record;
}

std::ptrdiff_t count_hosts(const RunRecord& record, const char* status) {
    return std::ranges::count(host_results_of(record), status, &HostResult::status);
}

TEST(ReplayGroups, AHealthyJobHasNoFindingAndNoNote) {
    const GroupJudgement judgement = judged({});
    EXPECT_THAT(judgement.findings, IsEmpty());
    EXPECT_THAT(judgement.notes, IsEmpty());
    EXPECT_EQ(count_hosts(with_findings({}), HostResult::good), 9);
}

TEST(ReplayGroups, OneSlowGroupIsNamedAndNoPartIsBlamed) {
    const MadeUpReplay replay{.factor = slow_rank(21, 2, {"dp"})};
    const GroupJudgement judgement = judged(replay);
    ASSERT_THAT(judgement.findings, ElementsAre(blames("", -1)));
    EXPECT_EQ(
        judgement.findings[0].text,
        "the dp group of ranks 9,21,33 on node02, node05 and node08 is slower than other groups that make the same "
        "calls. This run cannot "
        "tell which GPU, NIC or link is at fault. Run `rollcall check --hosts "
        "node00,node01,node02,node03,node05,node08` to find it. Each reducescatter of 16 MiB (bfloat16 sum) in dp "
        "took 10000.0 us, against 5000.0 us in the 11 groups that it was compared with.");
    EXPECT_EQ(judgement.facts.size(), 1);
    EXPECT_EQ(count_hosts(with_findings(replay), HostResult::untested), 9);
}

TEST(ReplayGroups, TheOnlyRankThatSeveralDimensionsShareGetsOneFinding) {
    const MadeUpReplay replay{.factor = slow_rank(21, 2, {"pp", "dp"})};
    const RunRecord record = with_findings(replay);
    ASSERT_THAT(record.findings, ElementsAre(blames("node05", 21)));
    EXPECT_EQ(count_hosts(record, HostResult::good), 8);
    const std::vector<Fault> faults = faults_of(record);
    ASSERT_THAT(faults, ElementsAre(Field(&Fault::host, "node05")));
    EXPECT_EQ(name_faulty_part(faults[0]), "host") << "its NIC would slow the same groups as its GPU";
    EXPECT_THAT(faults[0].repeat_command, AllOf(HasSubstr("node[00-08]"), HasSubstr("job.yaml")));
}

TEST(ReplayGroups, SeveralSlowRanksOfOneHostGetOneFinding) {
    for (const std::vector<std::string>& names : {std::vector<std::string>{"pp", "dp"}, {"tp", "pp", "dp"}}) {
        const auto factor = [&](const ReplayRow& row, const Members& members) {
            return std::max(slow_rank(21, 2, names)(row, members), slow_rank(22, 2, names)(row, members));
        };
        EXPECT_THAT(judged({.factor = factor}).findings, ElementsAre(blames("node05", -1)));
    }
}

TEST(ReplayGroups, TwoFaultyRanksNeverGetAHealthyHostBlamed) {
    const MadeUpReplay healthy;
    int named = 0;
    for (int one = 0; one < healthy.ranks(); one += 5) {
        for (int other = 0; other < healthy.ranks(); ++other) {
            const auto factor = [&](const ReplayRow& row, const Members& members) {
                return std::max(slow_rank(one, 2, {"pp", "dp"})(row, members),
                                slow_rank(other, 3, {"pp", "dp"})(row, members));
            };
            const RunRecord record = MadeUpReplay{.factor = factor}.record();
            const std::vector<Finding> findings = judge_groups(record, std::nullopt).findings;
            ASSERT_FALSE(findings.empty());
            for (const Finding& finding : findings) {
                EXPECT_THAT(finding.host, ::testing::AnyOf("", record.ranks[one].host, record.ranks[other].host));
                named += finding.host.empty() ? 0 : 1;
            }
        }
    }
    EXPECT_GT(named, 100);
}

TEST(ReplayGroups, TwoNamesForTheSameRanksAreOneDimension) {
    RunRecord record = MadeUpReplay{.factor = slow_rank(21, 2, {"tp"})}.record();
    for (ReplayRow row : std::vector(record.replay_rows)) {
        if (row.group != "tp") continue;
        row.group = "expert";
        record.replay_rows.push_back(row);
    }
    EXPECT_THAT(judge_groups(record, std::nullopt).findings, ElementsAre(blames("", -1)));
}

TEST(ReplayGroups, WithTwoGroupsTheSlowerIsNamedAndNoPartIsBlamed) {
    const GroupJudgement judgement = judged({.tp = 2, .pp = 1, .dp = 2, .factor = slow_rank(1, 2)});
    ASSERT_THAT(judgement.findings, ElementsAre(blames("", -1)));
    EXPECT_THAT(judgement.findings[0].text, HasSubstr("share only rank 1 on node00"));
    EXPECT_THAT(judgement.notes, ElementsAre(HasSubstr("dp and tp were compared only in twos")));
}

TEST(ReplayGroups, AGroupAcrossHostsIsNotLikeOneWithinAHost) {
    // With four ranks on each of two hosts, only the second of these groups crosses hosts.
    RunRecord record = MadeUpReplay{.tp = 3, .pp = 1, .dp = 3, .factor = slow_rank(4, 5, {"tp"})}.record();
    record.ranks[8].host = "node01";
    std::erase_if(record.replay_rows, [](const ReplayRow& row) { return row.group == "dp"; });
    const GroupJudgement judgement = judge_groups(record, std::nullopt);
    EXPECT_THAT(judgement.findings, IsEmpty());
    EXPECT_THAT(judgement.notes, ::testing::Contains(HasSubstr("some groups of tp was not compared")));
}

TEST(ReplayGroups, OtherModelsAndOtherGpusOfAHostAreNotAlike) {
    RunRecord record = MadeUpReplay{.factor = slow_rank(0, 2, {"tp"})}.record();
    for (int rank = 0; rank < 4; ++rank) record.ranks[rank].model = "A100";
    EXPECT_THAT(judge_groups(record, std::nullopt).findings, IsEmpty());

    const auto last_pair_of_each_host = [](const ReplayRow& row, const Members& members) {
        return row.group == "tp" && members[0] % 8 == 6 ? 3.0 : 1.0;
    };
    EXPECT_THAT(judged({.tp = 2, .pp = 1, .dp = 16, .ranks_per_host = 8, .factor = last_pair_of_each_host}).findings,
                IsEmpty());
}

/// The dp groups are on hosts 0, 3 and 6, on 1, 4 and 7, and on 2, 5 and 8. Only the last host is set apart.
TEST(ReplayGroups, ALongerPathIsNoFaultButASlowGroupOnItIs) {
    const std::pair<Surroundings, Surroundings> near_and_far[] = {
        {{.clique = "rack1"}, {.clique = "rack2"}}, {{.switches = {"top", "leaf1"}}, {.switches = {"top", "leaf2"}}}};
    for (const auto& [near, far] : near_and_far) {
        std::vector<Surroundings> surroundings(32, near);
        surroundings.resize(36, far);
        const auto judged_with = [&](double of_rank_33) {
            const auto factor = [&](const ReplayRow& row, const Members& members) {
                const bool crosses = row.group != "tp" && members.back() >= 32;
                return (crosses ? 4 : 1) * slow_rank(33, of_rank_33, {"pp", "dp"})(row, members);
            };
            return judge_groups(MadeUpReplay{.factor = factor}.record(), std::nullopt, surroundings);
        };
        EXPECT_THAT(judged_with(1).findings, IsEmpty());
        EXPECT_THAT(judged_with(1).notes, ElementsAre(HasSubstr("dp and pp were compared only with those that span")));
        EXPECT_THAT(judged_with(2).findings, ElementsAre(blames("node08", 33)));
    }
}

TEST(ReplayGroups, SwitchesDoNotSeparateGroupsThatSpanAsManyLevelsOrStayInAClique) {
    const RunRecord record = MadeUpReplay{.factor = slow_rank(21, 2)}.record();
    std::vector<Surroundings> own_leaves;
    std::vector<Surroundings> one_clique;
    for (const Rank& rank : record.ranks) {
        own_leaves.push_back({.switches = {"top", rank.host}});
        one_clique.push_back({.clique = "rack", .switches = {"top", rank.rank < 32 ? "leaf1" : "leaf2"}});
    }
    for (const std::vector<Surroundings>& surroundings : {own_leaves, one_clique}) {
        const GroupJudgement judgement = judge_groups(record, std::nullopt, surroundings);
        EXPECT_THAT(judgement.findings, ElementsAre(blames("node05", 21)));
        EXPECT_THAT(judgement.notes, IsEmpty());
    }
}

TEST(ReplayGroups, AGroupThatRunsBesideAnotherCallIsNotLikeOneThatRunsAlone) {
    const RunRecord record = MadeUpReplay{.factor = slow_rank(0, 2, {"tp"})}.record();
    std::vector<Surroundings> surroundings(4, {.overlapped_kinds = {1}});
    surroundings.resize(36);
    EXPECT_THAT(judge_groups(record, std::nullopt, surroundings).findings, IsEmpty());
}

TEST(ReplayGroups, WhatWasNotJudgedIsSaid) {
    EXPECT_THAT(judged({.tp = 1, .pp = 1, .dp = 8}).notes, ElementsAre(HasSubstr("no other group of that name")));

    const GroupJudgement short_run = judged({.steps = 4, .factor = slow_rank(21, 2)});
    EXPECT_THAT(short_run.findings, IsEmpty());
    EXPECT_THAT(short_run.notes, ElementsAre(HasSubstr("fewer than 5 steps")));
    EXPECT_THAT(judged({.periods = 5, .steps = 1, .factor = slow_rank(21, 2)}).findings,
                ElementsAre(blames("node05", 21)));

    RunRecord record = MadeUpReplay{.factor = slow_rank(21, 2)}.record();
    record.burn_rows.push_back({.rank = 21});
    EXPECT_THAT(judge_groups(record, std::nullopt).notes, ElementsAre(HasSubstr("only some ranks had the load")));
    record.ranks[21].uuid = record.ranks[20].uuid;
    EXPECT_THAT(judge_groups(record, std::nullopt).notes, ElementsAre(HasSubstr("ranks share GPUs")));
}

TEST(ReplayGroups, TheToleranceIsAFallInRate) {
    const RunRecord record = MadeUpReplay{.factor = slow_rank(21, 1 / 0.88, {"dp"})}.record();
    EXPECT_THAT(judge_groups(record, std::nullopt).findings, IsEmpty());
    EXPECT_THAT(judge_groups(record, 13).findings, IsEmpty());
    EXPECT_EQ(judge_groups(record, 11).findings.size(), 1);
}

TEST(ReplayGroups, ADelayThatTheClocksOrTheStepCannotShowIsNotSlow) {
    const auto with_times = [](double usual_us, double slow_us, double step_us) {
        RunRecord record = MadeUpReplay{}.record();
        for (ReplayRow& row : record.replay_rows) {
            row.time_us = row.members == "0-3" ? slow_us : usual_us;
            if (row.is_whole_step()) row.time_us = step_us;
            row.time_low_us = row.time_high_us = row.time_us;
        }
        return judge_groups(record, std::nullopt).findings.size();
    };
    EXPECT_EQ(with_times(10, 50, 1e3), 0);
    EXPECT_EQ(with_times(10, 100, 1e3), 1);
    EXPECT_EQ(with_times(0, 100, 1e3), 1);
    EXPECT_EQ(with_times(10, 100, 1e6), 0);
}

TEST(ReplayGroups, ASlowdownCountsOnceItLastsTwoPeriods) {
    const auto from_period = [](int first) {
        return [first](const ReplayRow& row, const Members& members) {
            return row.period >= first ? slow_rank(21, 2)(row, members) : 1;
        };
    };
    EXPECT_THAT(judged({.periods = 12, .factor = from_period(11)}).findings, IsEmpty());
    EXPECT_THAT(
        judged({.periods = 12, .factor = from_period(10)}).findings,
        ElementsAre(AllOf(blames("node05", 21), Field(&Finding::text, HasSubstr("in periods 11 and 12 of 12")))));
}

MadeUpReplay noisy_replay(unsigned seed) {
    return {.tp = seed % 2 == 0 ? 8 : 4,
            .pp = 4,
            .dp = 4,
            .ranks_per_host = 8,
            .periods = seed % 10 == 0 ? 6 : 1,
            .group_noise = 0.03,
            .step_noise = seed % 3 == 0 ? 0.15 : 0.05,
            .spike_rate = 0.05,
            .seed = seed};
}

TEST(ReplayGroups, NoiseAloneIsSlowInAtMostOneOf200RunsAndBlamesNobody) {
    int alarms = 0;
    for (unsigned seed = 0; seed < 400; ++seed) {
        const std::vector<Finding> findings = judged(noisy_replay(seed)).findings;
        alarms += findings.empty() ? 0 : 1;
        EXPECT_THAT(findings, ::testing::Each(Field(&Finding::host, ""))) << seed;
    }
    RecordProperty("alarms", alarms);
    EXPECT_LE(alarms, 2);
}

TEST(ReplayGroups, ARankAtHalfSpeedIsFoundUnderNoise) {
    int slow = 0;
    int named = 0;
    for (unsigned seed = 0; seed < 200; ++seed) {
        MadeUpReplay replay = noisy_replay(seed);
        const int rank = static_cast<int>(seed * 37 % replay.ranks());
        replay.factor = slow_rank(rank, 2);
        const RunRecord record = replay.record();
        const std::vector<Finding> findings = judge_groups(record, std::nullopt).findings;
        slow += findings.empty() ? 0 : 1;
        for (const Finding& finding : findings) {
            EXPECT_THAT(finding.host, ::testing::AnyOf("", record.ranks[rank].host)) << seed;
            named += finding.rank == rank ? 1 : 0;
        }
    }
    RecordProperty("slow", slow);
    RecordProperty("named", named);
    EXPECT_GE(slow, 196);
    EXPECT_GE(named, 180);
}

TEST(ReplayGroups, ThousandsOfSlowGroupsGetOneShortFinding) {
    const auto factor = [](const ReplayRow& row, const Members& members) {
        return row.group == "tp" && members[0] % 24 == 0 ? 2.0 : 1.0;
    };
    const auto findings = judged({.tp = 2, .pp = 8, .dp = 256, .ranks_per_host = 2, .factor = factor}).findings;
    ASSERT_THAT(findings, ElementsAre(blames("", -1)));
    EXPECT_THAT(findings[0].text, HasSubstr("and 167 more are slower"));
    EXPECT_LT(findings[0].text.size(), 2'000);
}

}  // namespace
}  // namespace rollcall::replay
