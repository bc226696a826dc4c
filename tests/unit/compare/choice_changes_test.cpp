#include "comparing.hpp"

namespace rollcall {
namespace {

class ComparingChoices : public Comparing {
protected:
    static Edit chose(const AlgorithmChoice& choice, std::uint64_t from = 0, std::uint64_t to = GiB) {
        return [=](RunRecord& record) {
            for (Row& row : record.rows) {
                if (row.bytes >= from && row.bytes <= to) row.choice = choice;
            }
        };
    }

    const Edit ring = chose({"Ring", "Simple", 8});
    const Edit tree_from_1_mib = chose({"Tree", "LL", 4}, MiB);
};

TEST_F(ComparingChoices, ASlowFindingNamesTheChangeOfAlgorithm) {
    const Comparison comparison = compare_runs(runs(5, {ring}), runs(5, {ring, tree_from_1_mib, slowed(1.5, MiB)}));
    EXPECT_THAT(
        comparison.findings,
        ::testing::ElementsAre(::testing::AllOf(
            finding(Verdict::slow,
                    "NCCL's choice at 6 sizes from 1 MiB to 32 MiB was Ring/Simple on 8 channels and is Tree/LL on 4 "
                    "channels."),
            finding(Verdict::slow, "chose Tree/LL on 4 channels, but Ring/Simple on 8 channels in the baseline."))));
}

TEST_F(ComparingChoices, ALiveFindingNamesAnAlgorithmThatStayed) {
    const Comparison comparison = compare_live(runs(5, {ring}), runs(1, {ring, slowed(2)}).front(), {}, {});
    EXPECT_THAT(comparison.findings,
                ::testing::ElementsAre(finding(Verdict::slow, "chose Ring/Simple on 8 channels, as in the baseline.")));
}

TEST_F(ComparingChoices, WhatOneSideDidNotRecordIsNoChange) {
    EXPECT_THAT(changes({}, {ring}), ::testing::IsEmpty());
    EXPECT_THAT(changes({ring}, {}), ::testing::IsEmpty());
    EXPECT_THAT(changes({chose({"Ring", "Simple"})}, {ring}), ::testing::IsEmpty());
    EXPECT_THAT(changes({ring}, {chose({"Ring", "Simple", 2}), chose({"Ring", "Simple", 4}, MiB)}),
                ::testing::ElementsAre("algorithm: Ring/Simple on 8 channels -> Ring/Simple on 2 to 4 channels"));
}

TEST_F(ComparingChoices, ASideHasTheChoiceOfMostOfTheRunsThatRecordedOne) {
    const auto algo_with = [&](int trees) {
        const auto base = joined(joined(runs(3), runs(2, {ring})), runs(trees, {tree_from_1_mib}));
        return compare_runs(base, runs(3)).setups.at(0).cases.back().base_choice.algo;
    };
    EXPECT_EQ(algo_with(1), "Ring");
    EXPECT_EQ(algo_with(2), "");
    EXPECT_EQ(algo_with(3), "Tree");
}

TEST_F(ComparingChoices, ACandidateOfTuningIsNeverCompared) {
    const Edit tuned = [](RunRecord& record) {
        record.tuning_rows = {{MiB, {"Tree", "LL", 4}, 0, TuningRow::recommended, 9, 1}};
    };
    const Comparison comparison = compare_runs(runs(5, {ring, tuned}), runs(5, {ring}));
    EXPECT_EQ(verdict(comparison), Verdict::pass);
    EXPECT_THAT(comparison.setups.at(0).changes, ::testing::IsEmpty());
}

}  // namespace
}  // namespace rollcall
