#include "comparing.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Histories : public Comparing {
protected:
    /// `rollcall compare FILE last`. `--baseline FILE` must find the same.
    static Comparison judge_last(const std::vector<TimedRun>& history) {
        const SideFiles files{"r.h5", "r.h5"};
        const std::span all(history);
        Comparison comparison = compare_runs(all, all.last(1), {}, files);
        EXPECT_EQ(compare_live(all.first(all.size() - 1), all.back(), {}, files).findings, comparison.findings);
        return comparison;
    }

    std::vector<TimedRun> levels(const std::vector<std::pair<int, double>>& counts_and_factors) {
        std::vector<TimedRun> all;
        for (const auto& [count, factor] : counts_and_factors) all = joined(all, runs(count, {slowed(factor)}));
        return all;
    }

    /// One run for each time, which it takes at every size.
    std::vector<TimedRun> flat(const std::vector<double>& times_us, std::size_t sizes = 16) {
        std::vector<TimedRun> all;
        for (const double time_us : times_us) {
            all = joined(all, runs(1, {[=](RunRecord& record) {
                                       record.rows.resize(sizes);
                                       for (Row& row : record.rows) row.time_us = time_us;
                                   }}));
        }
        return all;
    }

    /// Judges each of `later` as `--baseline` does when that is the results file.
    static std::vector<Verdict> live(std::vector<TimedRun> stored, const std::vector<TimedRun>& later) {
        std::vector<Verdict> verdicts;
        for (TimedRun run : later) {
            run.verdict = verdicts.emplace_back(verdict(compare_live(stored, run)));
            run.is_undecided = run.verdict == Verdict::incomplete;
            stored.push_back(run);
        }
        return verdicts;
    }

    static void undecided(RunRecord& record) {
        record.run.verdict = Verdict::incomplete;
        record.findings = {{Verdict::incomplete, -1, "", "it may be slower"}};
        record.facts.push_back({"", baseline_runs_needed_key, "5"});
    }
};

TEST_F(Histories, ALastingRegressionIsReportedHoweverLongItLasts) {
    for (const int good : {2, 5, 40}) {
        for (const int slow : {4, 10, 300}) {
            const auto history = levels({{good, 1}, {slow, 1.4}});
            const Comparison comparison = judge_last(history);
            EXPECT_THAT(comparison.findings,
                        ElementsAre(AllOf(finding(Verdict::slow, "began with run " + history[good].id + ","),
                                          finding(Verdict::slow, "`rollcall accept r.h5:" + history[good].id + "`"))))
                << good << " and " << slow;
            EXPECT_EQ(comparison.setups.at(0).slower_since, history[good].id);
        }
    }
}

TEST_F(Histories, NoNumberOfRunsLetsARegressionPass) {
    for (int good = 1; good <= 6; ++good) {
        for (int slow = 1; slow <= 12; ++slow) {
            EXPECT_NE(verdict(judge_last(levels({{good, 1}, {slow, 1.4}}))), Verdict::pass) << good << " and " << slow;
        }
    }
}

TEST_F(Histories, ARegressionAtOneSizeIsFoundWithWhatChangedThen) {
    const auto history = joined(runs(5, {fact("nccl_version", "2.27.3")}),
                                runs(30, {fact("nccl_version", "2.28.9"), slowed(1.3, MiB, MiB)}));
    EXPECT_THAT(
        judge_last(history).findings,
        ElementsAre(AllOf(finding(Verdict::slow, "The slowdown began with run " + history[5].id),
                          finding(Verdict::slow, "at 1 MiB. Check what changed: NCCL was 2.27.3 and is 2.28.9."))));
}

TEST_F(Histories, AGradualSlowdownIsComparedWithItsStart) {
    for (const int steps : {13, 21, 60, 300}) {
        std::vector<TimedRun> history;
        for (int step = 0; step <= steps; ++step) {
            history.push_back(runs(1, {slowed(std::pow(1.84, 1.0 * step / steps))})[0]);
        }
        const Comparison comparison = judge_last(history);
        EXPECT_EQ(verdict(comparison), Verdict::slow) << steps;
        EXPECT_GT(comparison.setups.at(0).cases.at(0).change_percent(), 65) << steps;
    }
}

TEST_F(Histories, TheBaselineIsTheFastestLastingLevel) {
    const auto twice = levels({{5, 1}, {20, 1.4}, {20, 2}});
    EXPECT_THAT(judge_last(twice).findings, ElementsAre(AllOf(finding(Verdict::slow, "began with run " + twice[5].id),
                                                              finding(Verdict::slow, "accept r.h5:" + twice[25].id))));
    EXPECT_EQ(verdict(judge_last(levels({{5, 1}, {20, 2}, {20, 1.4}}))), Verdict::slow) << "half fixed";
    EXPECT_EQ(verdict(judge_last(levels({{60, 1.4}, {12, 1}, {30, 1.4}}))), Verdict::slow) << "a gain that was lost";
}

TEST_F(Histories, AFixedRegressionABriefSpeedupAndASmallRiseAllPass) {
    EXPECT_EQ(verdict(judge_last(levels({{5, 1}, {20, 1.4}, {1, 1}}))), Verdict::pass);
    EXPECT_EQ(verdict(judge_last(levels({{20, 1}, {2, 0.6}, {20, 1}}))), Verdict::pass);
    EXPECT_EQ(verdict(judge_last(levels({{20, 1}, {20, 1.02}}))), Verdict::pass);
    const auto history = levels({{5, 1}, {20, 1.4}});
    EXPECT_EQ(verdict(compare_runs(history, std::span(history).last(1), 50)), Verdict::pass);
}

TEST_F(Histories, RunsCountInTheOrderOfTheirDates) {
    auto history = levels({{20, 1.4}, {5, 1}, {1, 1.4}});
    for (std::size_t nth = 0; nth < history.size(); ++nth) history[nth].started = nth / 5 == 4 ? "2025" : "2026";
    EXPECT_EQ(judge_last(history).setups.at(0).slower_since, history[0].id);
}

TEST_F(Histories, AnAcceptedLevelIsTheBaselineFromThenOn) {
    auto history = joined(levels({{20, 1}, {2, 1.4}}), runs(3, {slowed(1.4), ended(Verdict::slow)}));
    history.back().accepted_from = history[20].id;

    EXPECT_EQ(verdict(compare_runs(history, std::span(history).last(1))), Verdict::pass);
    const Comparison next = judge_last(joined(history, levels({{1, 1.4}})));
    EXPECT_EQ(verdict(next), Verdict::pass);
    EXPECT_EQ(next.setups.at(0).base_runs.size(), 5U);
    EXPECT_EQ(verdict(judge_last(joined(history, levels({{50, 1.4}})))), Verdict::pass);
    EXPECT_EQ(verdict(judge_last(joined(history, levels({{50, 1.8}})))), Verdict::slow);
}

TEST_F(Histories, AnAcceptanceCoversOnlyItsOwnSetUpAndCases) {
    const Edit smallest = [](RunRecord& record) { record.rows.resize(1); };
    const Edit two_hosts = [](RunRecord& record) { record.run.hosts = 2; };
    for (const Edit& other : {on("A100"), two_hosts, smallest}) {
        auto history = joined(runs(5), runs(1, {other, slowed(1.4)}));
        history.back().accepted_from = history.back().id;
        EXPECT_EQ(verdict(compare_live(history, runs(1, {slowed(1.4)})[0])), Verdict::slow);
    }
}

TEST_F(Histories, TheCommandNamesTheFileThatHoldsTheRun) {
    const auto base = runs(5);
    const auto fresh = runs(2, {slowed(2)});
    const auto text = [&](const std::optional<SideFiles>& files) {
        return compare_runs(base, fresh, {}, files).findings.at(0).text;
    };
    EXPECT_THAT(text({{"a b.h5", "new.h5"}}),
                HasSubstr("`rollcall accept new.h5:" + fresh[0].id + " --baseline 'a b.h5'`"));
    EXPECT_THAT(text({{"a.h5", ""}}), Not(HasSubstr("accept")));
    EXPECT_THAT(text({}), Not(HasSubstr("accept")));
}

TEST_F(Histories, AnUnclearSingleRunGetsTheCommandThatComparesSeveral) {
    auto history = levels({{1, 1}, {1, 1.2}});
    history[0].started = "2026-01-30T02:00:00Z";
    history[1].started = "2026-01-31T02:00:00Z";
    EXPECT_THAT(judge_last(history).findings,
                ElementsAre(finding(Verdict::incomplete,
                                    "`rollcall compare r.h5 r.h5 --test allreduce --new-since 2026-01-31T02:00:00Z`")));
}

TEST_F(Histories, UndecidedRunsCountAsNewAndNeverAsBaseline) {
    const auto base = levels({{1, 0.98}, {1, 1.02}, {1, 0.99}, {1, 1.01}, {1, 1}});
    EXPECT_EQ(verdict(judge_last(joined(base, runs(1, {slowed(1.13)})))), Verdict::incomplete);

    const auto with_undecided = joined(base, runs(4, {slowed(1.13), undecided}));
    const Comparison decided = judge_last(joined(with_undecided, runs(1, {slowed(1.13)})));
    EXPECT_EQ(verdict(decided), Verdict::slow);
    EXPECT_EQ(decided.setups.at(0).new_runs.size(), 5U);

    const Comparison later = judge_last(joined(with_undecided, runs(2)));
    EXPECT_EQ(verdict(later), Verdict::pass);
    EXPECT_EQ(later.setups.at(0).base_runs.size(), 6U);
}

TEST_F(Histories, AGoodRunDoesNotLetTheSlowRunsAroundItPass) {
    std::vector<double> times_us;
    for (int nth = 1; nth <= 40; ++nth) times_us.push_back(nth % 4 == 0 ? 100 : 108);
    times_us.resize(120, 108);
    const std::vector<Verdict> verdicts = live(flat({100, 102, 98, 101, 99}), flat(times_us));
    for (std::size_t nth = 0; nth < verdicts.size(); ++nth) {
        EXPECT_EQ(verdicts[nth] == Verdict::pass, times_us[nth] == 100) << nth;
    }
}

TEST_F(Histories, ARiseInAShortHistoryDoesNotPass) {
    for (const std::vector<double>& times_us :
         std::vector<std::vector<double>>{{100, 118, 118, 118, 118}, {100, 112, 112, 112}, {100, 101, 108, 109, 108}}) {
        EXPECT_THAT(judge_last(flat(times_us)).findings, ElementsAre(finding(Verdict::incomplete, "rollcall accept")));
    }
    EXPECT_EQ(verdict(judge_last(flat({100, 104, 96, 103, 102}))), Verdict::pass);
}

TEST_F(Histories, ARiseAmongScatteredRunsNeverPassesAndBecomesSlow) {
    for (const std::size_t sizes : {1, 16}) {
        auto history = flat({100, 104, 96, 103, 97}, sizes);
        for (int round = 0; round < 8; ++round) {
            for (const TimedRun& run : flat({115, 119, 111, 118, 112}, sizes)) {
                history.push_back(run);
                const Verdict found = verdict(judge_last(history));
                EXPECT_NE(found, Verdict::pass) << history.size() << " runs of " << sizes << " sizes";
                EXPECT_TRUE(round < 3 || found == Verdict::slow) << history.size() << " runs of " << sizes << " sizes";
            }
        }
    }
}

TEST_F(Histories, OneFastFirstRunIsIncompleteUntilTheLaterRunsAreAccepted) {
    for (const double first : {0.5, 0.8, 0.88}) {
        for (int later = 3; later <= 15; ++later) {
            auto history = levels({{1, first}, {later, 1}});
            EXPECT_THAT(judge_last(history).findings,
                        ElementsAre(AllOf(finding(Verdict::incomplete, "`rollcall accept r.h5:" + history[1].id + "`"),
                                          Not(finding(Verdict::incomplete, "Make ")))))
                << first << " and " << later;
            history.back().accepted_from = history[1].id;
            EXPECT_EQ(verdict(judge_last(joined(history, runs(1)))), Verdict::pass);
        }
    }
}

TEST_F(Histories, OneFastFirstRunHidesNoLaterRegression) {
    for (const double first : {0.3, 0.8}) {
        EXPECT_EQ(verdict(judge_last(levels({{1, first}, {10, 1}, {20, 1.4}}))), Verdict::slow) << first;
    }
    EXPECT_THAT(live(levels({{1, 0.8}, {10, 1}}), levels({{2, 1.8}})), ElementsAre(Not(Verdict::pass), Verdict::slow));
}

TEST_F(Histories, OneSizeIsJudgedByAGivenToleranceAndATenfoldTimeIsSlowWithoutOne) {
    for (std::size_t count = 2; count <= 5; ++count) {
        const auto base = flat(std::vector<double>(count, 100), 1);
        EXPECT_EQ(verdict(compare_runs(base, flat({109}, 1), 10)), Verdict::pass);
        EXPECT_EQ(verdict(compare_runs(base, flat({111}, 1), 10)), Verdict::slow);
        EXPECT_EQ(verdict(compare_runs(base, flat({1000}, 1), 10)), Verdict::slow);
        EXPECT_EQ(verdict(compare_runs(base, flat({1000}, 1))), Verdict::slow);
        EXPECT_EQ(verdict(compare_runs(base, flat({200}, 1))), Verdict::incomplete) << "one time may be a spike";
    }
    EXPECT_EQ(verdict(compare_runs(flat({90, 110, 100}, 1), flat({120}, 1), 10)), Verdict::incomplete);
}

TEST_F(Histories, AGivenToleranceAppliesToOnePlacementAndToAnUnevenRise) {
    const Edit both_placements = [](RunRecord& record) {
        record.rows = {{.bytes = 8, .time_us = 100}, {.bytes = 8, .time_us = 100}};
        record.rows[1].in_place = true;
    };
    const Edit second_slower = [](RunRecord& record) { record.rows[1].time_us = 120; };
    EXPECT_EQ(verdict(compare_runs(runs(3, {both_placements}), runs(1, {both_placements, second_slower}), 10)),
              Verdict::slow);

    auto uneven = flat({100});
    int nth = 0;
    for (auto& entry : uneven[0].times_us) entry.second = 120 + 10 * (++nth % 3);
    EXPECT_EQ(verdict(compare_runs(flat({100, 100}), uneven, 10)), Verdict::slow);
}

TEST_F(Histories, RunsThatVerifiedOtherCallsStillCompare) {
    const Edit all_verified = [](RunRecord& record) { record.run.calls = {.made = 352, .verified = 352}; };
    EXPECT_EQ(verdict(judge_last(joined(runs(5), runs(1, {all_verified})))), Verdict::pass);
    EXPECT_EQ(verdict(judge_last(joined(runs(5), runs(1, {all_verified, slowed(1.4)})))), Verdict::slow);
}

}  // namespace
}  // namespace rollcall
