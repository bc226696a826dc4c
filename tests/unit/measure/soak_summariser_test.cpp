#include "measure/soak_summariser.hpp"

#include <gmock/gmock.h>

#include "core/statistics.hpp"

namespace rollcall {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::FieldsAre;

/// Two ranks, of which the second takes `slow_us` in each of its two iterations.
Row pass(std::uint64_t bytes, double slow_us, std::int64_t wrong = 0) {
    const double time_us = (10 + slow_us) / 2;
    return {.bytes = bytes,
            .time_us = time_us,
            .algbw = 600 / time_us,
            .busbw = 1200 / time_us,
            .wrong = wrong,
            .rank_times_us = {10, slow_us},
            .iteration_times_us = {10, 10, slow_us, slow_us},
            .groups = {{.time_us = slow_us, .busbw = 100 / slow_us, .wrong = wrong}}};
}

TEST(SoakSummariser, GivesTheBandwidthOfTheMeanTimeAndTheTotalOfWrongElements) {
    SoakSummariser summariser;
    for (const Row& row : {pass(8, 30, 1), pass(16, 10, Row::unchecked), pass(8, 70, 2)}) summariser.add(row);

    const std::vector<Row> rows = summariser.summarise();
    ASSERT_EQ(rows.size(), 2U);
    EXPECT_THAT((std::vector{rows[0].time_us, rows[0].time_max_us, rows[0].algbw, rows[0].busbw}),
                ElementsAre(30, 50, 20, 40));
    EXPECT_THAT(rows[0].groups, ElementsAre(FieldsAre(0, 0, 0, -1, 50, 0, DoubleNear(2, 1e-9), 3)));
    EXPECT_EQ(rows[0].wrong, 3);
    EXPECT_EQ(rows[1].wrong, Row::unchecked);
    EXPECT_TRUE(rows[0].iteration_times_us.empty());
    EXPECT_TRUE(summariser.summarise().empty());
}

TEST(SoakSummariser, KeepsOnlyThePartsOfNcclsChoiceThatAllItsRowsShare) {
    SoakSummariser summariser;
    const auto summary_with = [&](const AlgorithmChoice& other) {
        for (const AlgorithmChoice& choice : {{"Ring", "LL", 2}, other, {"Ring", "LL", 2}}) {
            Row row = pass(8, 10);
            row.choice = choice;
            summariser.add(row);
        }
        return summariser.summarise().at(0).choice;
    };
    EXPECT_EQ(summary_with({"Tree", "LL", 2}), AlgorithmChoice{});
    EXPECT_EQ(summary_with({"Ring", "LL", 4}), (AlgorithmChoice{"Ring", "LL", 0}));
    EXPECT_EQ(summary_with({"Ring", "LL", 2}), (AlgorithmChoice{"Ring", "LL", 2}));
}

TEST(SoakSummariser, TheAverageBusbwWeightsASummaryByItsNumberOfRows) {
    SoakSummariser summariser;
    for (const Row& row : {pass(8, 10), pass(8, 10), pass(8, 10), pass(16, 50)}) summariser.add(row);

    EXPECT_EQ(average_busbw(summariser.summarise()), (3 * 120 + 40) / 4);
}

TEST(SoakSummariser, PercentilesAreWithinAQuarterOfAPercentAndDriftIsSinceTheFirstSummary) {
    SoakSummariser summariser;
    std::vector<Row> rows;
    for (const double scale : {1.0, 2.0, 1.1}) {
        for (int time_us = 1001; time_us <= 2000; ++time_us) summariser.add(pass(8, scale * time_us));
        rows.push_back(summariser.summarise().at(0));
    }
    EXPECT_THAT(rows[0].summary, FieldsAre(2000, DoubleNear(1500, 3.8), DoubleNear(1990, 5), 2000, 0, 1000));
    EXPECT_NEAR(rows[2].summary.drift_percent, 10, 0.6);
    EXPECT_EQ(rows[2].cycle, 2);
}

TEST(SoakSummariser, ACycleIsTheSlowestByItsSlowestRankAndNotByTheMean) {
    const auto cycle = [](double first_us, double second_us) {
        return Row{.time_us = (first_us + second_us) / 2, .time_max_us = std::max(first_us, second_us)};
    };
    SoakSummariser summariser;

    EXPECT_TRUE(summariser.is_slowest_yet(cycle(50, 50), {}));
    EXPECT_TRUE(summariser.is_slowest_yet(cycle(10, 80), {}));
    EXPECT_FALSE(summariser.is_slowest_yet(cycle(70, 70), {}));
}

TEST(SoakSummariser, NotesBimodalIterationsOnceAndARareOutlierNever) {
    SoakSummariser summariser;
    const auto note_after = [&](int slow_one_in) {
        for (int i = 0; i < 200; ++i) summariser.add(pass(8, i % slow_one_in == 0 ? 500 : 100));
        summariser.summarise();
        return summariser.take_bimodal_note();
    };

    EXPECT_EQ(note_after(50), "");
    EXPECT_THAT(note_after(4), ::testing::HasSubstr("in summary 2, 100 of 400 iterations took about 500 us"));
    EXPECT_EQ(note_after(4), "");
}

TEST(SoakSummariser, ASummaryCountsTheCallsOfItsRows) {
    SoakSummariser summariser;
    Row row = pass(8, 10);
    row.calls = {22, 22};
    summariser.add(row);
    summariser.add(row);

    EXPECT_EQ(summariser.summarise().at(0).calls, (CallCount{44, 44}));
}

}  // namespace
}  // namespace rollcall
