#include "compare/comparison.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "compare/pooling.hpp"
#include "comparing.hpp"
#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(Comparing, ARunAgainstItsOwnRepeatIsNoRegression) {
    for (const int base : {1, 2, 5}) {
        for (const int fresh : {1, 2, 5}) EXPECT_THAT(compare_runs(runs(base), runs(fresh)).findings, IsEmpty());
    }
}

TEST_F(Comparing, ARegressionIsReportedWithTheLossOfGpuDirectRdma) {
    const Comparison comparison =
        compare_runs(runs(5, {fact("transport.gdr", "on"), fact("nccl_version", "2.27.3")}),
                     runs(1, {fact("transport.gdr", "off"), fact("nccl_version", "2.28.9"), slowed(2, 16 * MiB)}));

    EXPECT_THAT(comparison.findings,
                ElementsAre(AllOf(finding(Verdict::slow, "at 16 MiB and 32 MiB."),
                                  finding(Verdict::slow, "GPUDirect RDMA was on and is off; NCCL was 2.27.3 and"))));
}

TEST_F(Comparing, SingleRunsAreJudgedByTheTolerance) {
    const Edit even = [](RunRecord& record) {
        for (Row& row : record.rows) row.time_us = 100;
    };
    const auto with = [&](double factor, std::optional<double> tolerance) {
        return compare_runs(runs(1, {even}), runs(1, {even, slowed(factor, MiB, MiB)}), tolerance);
    };
    EXPECT_EQ(verdict(with(1.10, {})), Verdict::pass);
    EXPECT_THAT(with(1.11, {}).findings,
                ElementsAre(finding(Verdict::incomplete,
                                    "Make 4 more baseline runs and 4 more new runs, so that there are 5 of each")));
    EXPECT_EQ(with(1.11, {}).setups.at(0).runs_needed, 5);
    EXPECT_EQ(verdict(with(1.5, {})), Verdict::incomplete) << "one time may be a spike";
    EXPECT_EQ(verdict(with(1.19, 20)), Verdict::pass);
    EXPECT_EQ(verdict(with(1.21, 20)), Verdict::slow);
    EXPECT_EQ(verdict(with(1.03, 2)), Verdict::slow);
    EXPECT_THAT(with(1, 20).notes, ElementsAre(HasSubstr("only one baseline run and one new run")));
}

TEST_F(Comparing, SingleRunsAreSlowOnlyWhereTheSweepShowsASteadyMachine) {
    const Edit jumpy = [](RunRecord& record) {
        for (std::size_t i = 0; i < record.rows.size(); ++i) record.rows[i].time_us *= i % 3 == 0 ? 1.3 : 1;
    };
    const Edit one_size = [](RunRecord& record) { record.rows.resize(1); };
    EXPECT_EQ(verdict(compare_runs(runs(1), runs(1, {slowed(2)}))), Verdict::slow);
    EXPECT_EQ(verdict(compare_runs(runs(1), runs(1, {slowed(2), jumpy}))), Verdict::incomplete);
    EXPECT_EQ(verdict(compare_runs(runs(1, {one_size}), runs(1, {slowed(2), one_size}))), Verdict::incomplete);
    EXPECT_EQ(verdict(compare_runs(runs(1, {jumpy}), runs(1))), Verdict::pass);
}

TEST_F(Comparing, AnUnclearResultInOneSetUpDoesNotHideThatAnotherIsSlow) {
    const Comparison comparison = compare_runs(joined(runs(1), runs(5, {on("A100")})),
                                               joined(runs(1, {slowed(1.2)}), runs(5, {on("A100"), slowed(2)})));
    EXPECT_THAT(comparison.findings, ElementsAre(finding(Verdict::slow, "A100")));
    EXPECT_THAT(comparison.notes, Contains(HasSubstr("H100) may be slower")));
}

TEST_F(Comparing, TheSuggestedNumberOfRunsGivesAClearResult) {
    // Whole runs are 4% apart.
    const auto scattered = [&](int count, double factor) {
        std::vector<TimedRun> all;
        for (int nth = 0; nth < count; ++nth) all = joined(all, runs(1, {slowed(factor * (1 + 0.04 * (nth % 3 - 1)))}));
        return all;
    };
    const Comparison few = compare_runs(scattered(3, 1), scattered(2, 1.17));
    ASSERT_THAT(few.findings, ElementsAre(finding(Verdict::incomplete, "the difference could be noise")));

    const int needed = few.setups.at(0).runs_needed;
    EXPECT_EQ(verdict(compare_runs(scattered(needed, 1), scattered(needed, 1.17))), Verdict::slow);
    EXPECT_EQ(verdict(compare_runs(scattered(needed, 1), scattered(needed, 1))), Verdict::pass);
}

TEST_F(Comparing, OneSizeJustOverTheDefaultTolerancePassesButNotOverAGivenOne) {
    const auto base = joined(joined(runs(1, {slowed(0.97)}), runs(1)), runs(1, {slowed(1.03)}));
    const auto fresh = runs(1, {slowed(1.1, MiB, MiB)});
    EXPECT_EQ(verdict(compare_runs(base, fresh)), Verdict::pass);
    EXPECT_EQ(verdict(compare_runs(base, fresh, 5)), Verdict::incomplete);
    EXPECT_EQ(verdict(compare_runs(base, runs(1, {slowed(1.2, MiB, MiB)}))), Verdict::incomplete);
    EXPECT_EQ(verdict(compare_runs(base, runs(1, {slowed(1.1, MiB)}))), Verdict::incomplete);
}

TEST_F(Comparing, ASignificantChangeWithinTheToleranceOrASpeedupPasses) {
    EXPECT_EQ(verdict(compare_runs(runs(9), runs(9, {slowed(1.03)}))), Verdict::pass);
    EXPECT_EQ(verdict(compare_runs(runs(9), runs(9, {slowed(1.03)}), 1)), Verdict::slow);
    EXPECT_EQ(verdict(compare_runs(runs(9), runs(9, {slowed(3)}), 250)), Verdict::pass);

    const Comparison gain = compare_runs(runs(5), runs(5, {slowed(0.5)}));
    EXPECT_EQ(verdict(gain), Verdict::pass);
    EXPECT_EQ(gain.setups.at(0).cases.at(0).outcome, CaseOutcome::faster);
}

TEST_F(Comparing, OneSlowRunNeitherHidesARegressionNorMakesOne) {
    const auto base = joined(runs(4), runs(1, {slowed(2)}));
    EXPECT_EQ(verdict(compare_runs(base, runs(5, {slowed(1.1)}))), Verdict::slow);

    const Comparison one_outlier = compare_runs(runs(5), base);
    EXPECT_EQ(verdict(one_outlier), Verdict::pass);
    EXPECT_THAT(one_outlier.notes,
                ElementsAre(HasSubstr("in 1 of its 5 new runs (" + base.back().id + "). Such outliers do not count")));
}

TEST_F(Comparing, HalfOfTheNewRunsAreNotIgnoredAsOutliers) {
    const auto slow_when_large = [&](int count) { return runs(count, {slowed(3, 2 * MiB)}); };
    for (const int half : {1, 2}) {
        const auto fresh = joined(runs(half), slow_when_large(half));
        EXPECT_THAT(
            compare_runs(runs(9), fresh).findings,
            ElementsAre(AllOf(finding(Verdict::incomplete, fmt::format("in {} of its {} new runs", half, 2 * half)),
                              finding(Verdict::incomplete, fresh.back().id))));
    }
    const Comparison one_outlier = compare_runs(runs(9), joined(runs(2), slow_when_large(1)));
    EXPECT_EQ(verdict(one_outlier), Verdict::pass);
    EXPECT_THAT(one_outlier.notes, ElementsAre(HasSubstr("far slower than usual in 1 of its 3 new runs")));
}

TEST_F(Comparing, TwoSlowRunsOfFiveOrOneThatIsTenTimesSlowerAreIncomplete) {
    for (const Edit& slow : {slowed(10), slowed(1.5), slowed(10, 32 * MiB)}) {
        const auto fresh = joined(joined(runs(1, {slow}), runs(3)), runs(1, {slow}));
        EXPECT_THAT(compare_runs(runs(5), fresh).findings,
                    ElementsAre(finding(Verdict::incomplete,
                                        "in 2 of its 5 new runs: " + fresh[0].id + " and " + fresh[4].id)));
        EXPECT_EQ(verdict(compare_runs(runs(5), fresh, 1000)), Verdict::pass);
    }
    EXPECT_THAT(compare_runs(runs(5), joined(runs(4), runs(1, {slowed(10)}))).findings,
                ElementsAre(finding(Verdict::incomplete, "in 1 of its 5 new runs")));
}

TEST_F(Comparing, ANewRunThatMissedItsOwnLimitIsNamed) {
    const auto fresh = runs(1, {ended(Verdict::slow)});
    const Comparison comparison = compare_runs(runs(2), fresh);
    EXPECT_EQ(verdict(comparison), Verdict::pass);
    EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr(fresh[0].id + ") ended SLOW")));
}

TEST_F(Comparing, AMatrixIsNamedOnlyForAVerdictThatNoCaseHas) {
    const auto matrix = [&](Verdict verdict) {
        return runs(1, {ended(verdict), [](RunRecord& record) { record.run.test = "matrix", record.rows.clear(); }});
    };
    const auto slow = runs(1, {ended(Verdict::slow)});
    EXPECT_THAT(compare_runs(runs(2), joined(slow, matrix(Verdict::slow))).notes,
                ElementsAre(HasSubstr(slow[0].id + ") ended SLOW")));
    EXPECT_EQ(verdict(compare_runs(runs(2), joined(runs(2), matrix(Verdict::error)))), Verdict::error);
}

TEST_F(Comparing, ASlowdownWithinLargeNoiseIsIncomplete) {
    const auto noisy = joined(joined(runs(1, {slowed(0.7)}), runs(1)), runs(1, {slowed(1.4)}));

    EXPECT_EQ(verdict(compare_runs(noisy, runs(1))), Verdict::pass);
    for (const double factor : {1.2, 2.0}) {
        EXPECT_THAT(compare_runs(noisy, runs(1, {slowed(factor)})).findings,
                    ElementsAre(finding(Verdict::incomplete, "the difference could be noise. Make ")));
    }
    EXPECT_EQ(verdict(compare_runs(noisy, runs(1, {slowed(100)}))), Verdict::slow);
}

TEST_F(Comparing, ACaseMissingFromTheNewRunsIsIncompleteAndAnAddedOneIsNoted) {
    EXPECT_THAT(compare_runs(runs(2), runs(2, {shortened})).findings,
                ElementsAre(AllOf(finding(Verdict::incomplete, "did not measure 1 case that its baseline has"),
                                  finding(Verdict::incomplete, "Missing: 32 MiB"))));

    const Comparison longer = compare_runs(runs(2, {shortened}), runs(2));
    EXPECT_EQ(verdict(longer), Verdict::pass);
    EXPECT_THAT(longer.notes, ElementsAre(HasSubstr("1 case with no baseline")));
}

TEST_F(Comparing, RunsThatDifferInAnyKeyHaveNothingInCommon) {
    const auto each_row = [](auto change) -> Edit {
        return [=](RunRecord& record) { std::ranges::for_each(record.rows, change); };
    };
    for (const Edit& edit : std::vector<Edit>{
             [](RunRecord& record) { record.run.test = "reduce"; }, [](RunRecord& record) { record.run.ranks = 4; },
             [](RunRecord& record) { record.run.backend = "mpi"; },
             [](RunRecord& record) { record.run.split = "rail"; }, on("A100"),
             each_row([](Row& row) { row.dtype = "half"; }), each_row([](Row& row) { row.op = "max"; }),
             each_row([](Row& row) { row.root = 1; }), each_row([](Row& row) { row.in_place = true; }),
             each_row([](Row& row) { row.staged = true; }), each_row([](Row& row) { row.bytes = 0; }),
             each_row([](Row& row) { row.time_us = NAN; }), each_row([](Row& row) { row.time_us = 0; })}) {
        EXPECT_THAT(compare_runs(runs(2), runs(2, {edit})).findings,
                    Contains(finding(Verdict::incomplete, "nothing was compared")));
    }
}

TEST_F(Comparing, ALogWithoutAModelMatchesOnlyWhereThatIsUnambiguous) {
    EXPECT_EQ(verdict(compare_runs(runs(2, {on("")}), runs(2, {slowed(2)}))), Verdict::slow);
    EXPECT_EQ(verdict(compare_runs(runs(2, {on("H100")}), runs(2))), Verdict::pass);
    EXPECT_EQ(verdict(compare_runs(runs(2, {on("")}), joined(runs(2), runs(2, {on("A100")})))), Verdict::incomplete);
}

TEST_F(Comparing, LogsThatNameNoTestAreComparedWithAWarning) {
    const Edit unnamed = [](RunRecord& record) { record.run.test = "unknown"; };
    EXPECT_THAT(compare_runs(runs(2, {unnamed}), runs(2, {unnamed})).notes,
                ElementsAre(HasSubstr("do not name the test")));
}

TEST_F(Comparing, TheLastPrintedDigitIsNoChange) {
    const auto all = [](double time_us) -> Edit {
        return [=](RunRecord& record) {
            for (Row& row : record.rows) row.time_us = time_us;
        };
    };
    EXPECT_EQ(verdict(compare_runs(runs(3, {all(0.07)}), runs(3, {all(0.08)}))), Verdict::pass);
    EXPECT_EQ(verdict(compare_runs(runs(3, {all(0.07)}), runs(3, {all(0.09)}))), Verdict::slow);
}

TEST_F(Comparing, ARunCountsAsTheMedianOfItsCycles) {
    const Edit cycles = [](RunRecord& record) {
        record.rows = {{.bytes = 8, .time_us = 900}, {.bytes = 8, .time_us = 11}, {.bytes = 8, .time_us = 10}};
    };
    EXPECT_THAT(runs(1, {cycles})[0].times_us, ElementsAre(::testing::Pair(CaseKey{.bytes = 8}, 11)));
}

TEST_F(Comparing, OneSlowGroupIsNamed) {
    const auto split = [](double factor) -> Edit {
        return [=](RunRecord& record) {
            for (Row& row : record.rows) {
                row.groups = {{.group = 0, .bytes = row.bytes, .time_us = row.time_us},
                              {.group = 7, .bytes = row.bytes, .time_us = factor * row.time_us}};
            }
        };
    };
    EXPECT_THAT(compare_runs(runs(3, {split(1)}), runs(3, {split(1.5)})).findings,
                ElementsAre(finding(Verdict::slow, "group 7")));
}

TEST_F(Comparing, AFailedNewRunNeverPassesAndAFailedOldOneIsNoBaseline) {
    for (const Verdict failure : {Verdict::incomplete, Verdict::error, Verdict::hung, Verdict::corrupt}) {
        EXPECT_EQ(verdict(compare_runs(runs(2), joined(runs(2), runs(1, {ended(failure)})))), failure);
    }
    for (const Verdict failure : {Verdict::slow, Verdict::incomplete, Verdict::hung, Verdict::corrupt}) {
        const auto base = joined(runs(2), runs(5, {slowed(2), ended(failure)}));
        EXPECT_EQ(verdict(compare_runs(base, runs(3, {slowed(2)}))), Verdict::slow);
        EXPECT_EQ(verdict(compare_live(base, runs(1, {slowed(2)})[0])), Verdict::slow);
    }
    EXPECT_EQ(verdict(compare_runs(runs(2, {ended(Verdict::corrupt)}), runs(2))), Verdict::incomplete);
    EXPECT_THAT(compare_runs(runs(2, {ended(Verdict::slow)}), runs(2)).notes,
                ElementsAre(HasSubstr("has no baseline run that passed")));
    EXPECT_EQ(verdict(compare_live(runs(2, {ended(Verdict::slow)}), runs(1)[0])), Verdict::incomplete);
}

TEST_F(Comparing, ARunOnBothSidesCountsOnOne) {
    const auto before = runs(4);
    const auto after = runs(1, {slowed(2)});
    const auto all = joined(before, after);

    for (const Comparison& comparison : {compare_runs(all, after), compare_runs(before, all)}) {
        EXPECT_EQ(verdict(comparison), Verdict::slow);
        EXPECT_EQ(comparison.setups.at(0).base_runs.size(), 4U);
        EXPECT_THAT(comparison.setups.at(0).new_runs, ElementsAre(after[0].id));
        EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr("selected both as baseline and as new")));
    }
    EXPECT_TRUE(are_the_same_runs(all, all));
    EXPECT_EQ(verdict(compare_runs(all, all)), Verdict::incomplete);
}

TEST_F(Comparing, RunsWithDifferentArrangementsAreNotRepeats) {
    const Edit in_matrix = fact("tag.matrix", "rack");
    const auto on_hosts = [](int hosts) { return Edit([=](RunRecord& record) { record.run.hosts = hosts; }); };
    const auto as_case = [](const std::string& name) { return fact("tag.case", name + " 1 KiB"); };
    const std::tuple<Edit, Edit, std::string> pairs[] = {
        {on_hosts(1), on_hosts(2), "2 hosts"},
        {as_case("near allreduce"), as_case("far allreduce"), "layout far"},
        {as_case("all allreduce"), as_case("all again"), "test again"},
        {fact("tag.variant", "tree"), fact("tag.variant", "ring"), "variant ring"}};
    for (const auto& [fast, slow, words] : pairs) {
        const auto base = joined(runs(1, {in_matrix, fast}), runs(1, {in_matrix, slow, slowed(4)}));
        const auto unchanged = runs(1, {in_matrix, fast});
        const auto regressed = runs(1, {in_matrix, slow, slowed(4 * 2)});

        EXPECT_THAT(compare_runs(base, joined(unchanged, regressed)).findings,
                    ElementsAre(finding(Verdict::slow, "(nccl, H100, " + words + ") is slower")));
        EXPECT_EQ(verdict(compare_live(base, regressed[0])), Verdict::slow) << words;
        EXPECT_EQ(verdict(compare_live(base, unchanged[0])), Verdict::pass) << words;
        EXPECT_EQ(verdict(compare_runs(unchanged, regressed)), Verdict::slow) << "one against the other: " << words;
    }
}

TEST_F(Comparing, APreflightCountsByItsVerdictAndNotByItsTimes) {
    const Edit preflight = [](RunRecord& record) { record.run.test = "preflight"; };
    const auto base = joined(runs(3), runs(1, {preflight}));

    const Comparison slower = compare_runs(base, joined(runs(3), runs(1, {preflight, slowed(3)})));
    EXPECT_THAT(slower.findings, IsEmpty());
    EXPECT_THAT(slower.notes, IsEmpty());
    EXPECT_EQ(verdict(compare_runs(base, joined(runs(3), runs(1, {preflight, ended(Verdict::error)})))),
              Verdict::error);
}

TEST_F(Comparing, ALiveRunIsComparedOnlyWithItsOwnSetUpAndSweep) {
    const auto stored = joined(runs(3), runs(3, {on("A100")}));
    EXPECT_EQ(verdict(compare_live(stored, runs(1, {ended(Verdict::incomplete)})[0])), Verdict::pass);
    EXPECT_EQ(verdict(compare_runs(stored, runs(1))), Verdict::incomplete);

    EXPECT_EQ(verdict(compare_live(stored, runs(1, {shortened})[0])), Verdict::incomplete);
    EXPECT_EQ(verdict(compare_live(joined(stored, runs(1, {shortened})), runs(1, {shortened})[0])), Verdict::pass);
    const auto with_a_smoke_test = joined(stored, runs(1, {[](RunRecord& record) { record.rows.resize(1); }}));
    EXPECT_EQ(verdict(compare_live(with_a_smoke_test, runs(1, {shortened})[0])), Verdict::incomplete);
    EXPECT_THAT(compare_live(stored, runs(1, {on("B200")})[0]).findings,
                ElementsAre(finding(Verdict::incomplete, "has no run of allreduce on 2 ranks (nccl, B200)")));
}

TEST_F(Comparing, ChangesComeLikeliestFirst) {
    const Edit moved = [](RunRecord& record) {
        record.ranks[1].host = "c";
        record.run.iterations = 5;
    };
    EXPECT_THAT(changes({fact("transport.gdr", "on"), fact("kernel", "6.1")},
                        {moved, fact("tag.driver", "new"), fact("NCCL_PROTO", "LL"), fact("kernel", "6.8"),
                         fact("transport.gdr", "on", "a"), fact("transport.gdr", "off", "c")}),
                ElementsAre("transport.gdr: on -> off (c) and on (a)", "kernel: 6.1 -> 6.8", "NCCL_PROTO: unset -> LL",
                            "-n: 20 -> 5", "host_names: 1 host in common with b -> 1 host in common with c",
                            "tag.driver: unset -> new"));
}

TEST_F(Comparing, WhatDiffersByJobOrWasNotRecordedIsNoChange) {
    int job = 0;
    const Edit own_ids = [&](RunRecord& record) { record.facts.push_back({"", "NCCL_SITE", std::to_string(++job)}); };
    EXPECT_THAT(changes({own_ids, fact("OMPI_MCA_orte_hnp_uri", "tcp://a:1"), fact("NCCL_COMM_ID", "a:1")},
                        {own_ids, fact("OMPI_MCA_orte_hnp_uri", "tcp://a:2"), fact("NCCL_COMM_ID", "a:2")}),
                IsEmpty());

    const Edit imported = [](RunRecord& record) { record.facts = {{"", "import.source", "old.log"}}; };
    EXPECT_THAT(changes({imported}, {fact("NCCL_PROTO", "LL"), fact("transport.gdr", "on")}), IsEmpty());
}

TEST(Tolerance, IsAPercentage) {
    EXPECT_EQ(parse_tolerance_percent("2.5%"), 2.5);
    EXPECT_EQ(parse_tolerance_percent("0"), 0);
    for (const char* bad : {"", "%", "-1", "nan", "inf", "ten", "5%%"}) {
        EXPECT_THROW(parse_tolerance_percent(bad), UsageError) << bad;
    }
}

TEST(CriticalRatio, FollowsStudentsTable) {
    EXPECT_NEAR(critical_ratio(0.005, 3), 5.841, 0.12);
    EXPECT_NEAR(critical_ratio(0.0005, 8), 5.041, 0.05);
    EXPECT_NEAR(critical_ratio(0.0005, 120), 3.373, 0.005);
}

}  // namespace
}  // namespace rollcall
