#include "judge/bimodal_times.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

namespace rollcall {
namespace {

/// 20 times, of which the last `slow_count` are `slow_us`.
std::vector<double> steps(std::size_t slow_count, double slow_us = 5000, double fast_us = 1000) {
    std::vector<double> times(20 - slow_count, fast_us);
    times.resize(20, slow_us);
    return times;
}

Row row_of_iterations(std::uint64_t bytes, const std::vector<std::vector<double>>& by_rank) {
    Row row{.bytes = bytes, .dtype = "float", .op = "sum", .rank_times_us = std::vector<double>(by_rank.size())};
    for (const auto& times : by_rank)
        row.iteration_times_us.insert(row.iteration_times_us.end(), times.begin(), times.end());
    return row;
}

/// In how many of 2,000 seeded rows of 20 iterations two modes are found.
int bimodal_among_2000(const std::function<double(std::mt19937&, int iteration)>& draw) {
    std::mt19937 random(7);
    int found = 0;
    for (int row = 0; row < 2000; ++row) {
        std::vector<double> times(20);
        for (int i = 0; i < 20; ++i) times[i] = 1000 * draw(random, i);
        found += two_modes_of(times).has_value() ? 1 : 0;
    }
    return found;
}

double uniform(std::mt19937& random) { return (static_cast<double>(random()) + 1) / 0x1p32; }

double lognormal(std::mt19937& random, double sigma) { return std::lognormal_distribution(0.0, sigma)(random); }

TEST(TwoModes, HaveTheirCountsAndMedians) {
    EXPECT_THAT(two_modes_of(steps(6)), ::testing::Optional(::testing::FieldsAre(14, 6, 1000, 5000)));
    EXPECT_THAT(two_modes_of(steps(15)), ::testing::Optional(::testing::FieldsAre(5, 15, 1000, 5000)));
}

TEST(TwoModes, AreFoundThroughNoise) {
    EXPECT_GE(bimodal_among_2000([](auto& random, int i) { return lognormal(random, 0.05) * (1 + i % 2); }), 1980);
    EXPECT_GE(bimodal_among_2000([](auto& random, int i) { return lognormal(random, 0.1) * (i < 5 ? 5 : 1); }), 1960);
}

TEST(TwoModes, AreNotFoundInOutliersSmallStepsOrADrift) {
    for (const std::size_t outliers : {0, 1, 2, 4}) EXPECT_FALSE(two_modes_of(steps(outliers))) << outliers;
    EXPECT_FALSE(two_modes_of(steps(10, 1200)));
    EXPECT_FALSE(two_modes_of(steps(10, 4.096, 2.048)));
    EXPECT_FALSE(two_modes_of(steps(10, 100, 0)));
    EXPECT_FALSE(two_modes_of({}));
    EXPECT_EQ(bimodal_among_2000([](auto& random, int i) { return lognormal(random, 0.01) * (1 + i / 5.0); }), 0);
}

TEST(TwoModes, AreFoundInAtMostOneRowOfNoiseInAThousand) {
    for (const double sigma : {0.02, 0.2, 0.6})
        EXPECT_LE(bimodal_among_2000([&](auto& random, int) { return lognormal(random, sigma); }), 2) << sigma;
    EXPECT_LE(bimodal_among_2000([](auto& random, int) { return 1 - 0.5 * std::log(uniform(random)); }), 2);
    EXPECT_LE(bimodal_among_2000([](auto& random, int) { return 0.8 + 0.2 * std::pow(uniform(random), -0.67); }), 2);
}

TEST(BimodalNote, IsOneForAllRowsAndGivesTheWidest) {
    const std::vector<Rank> ranks{{0, "ash"}, {1, "elm"}};
    const std::vector rows{row_of_iterations(8, {steps(0), steps(8, 2000)}),
                           row_of_iterations(16, {steps(0), steps(10)}), row_of_iterations(32, {steps(0), steps(1)})};

    EXPECT_THAT(bimodal_times_note(rows, ranks, 0),
                ::testing::AllOf(::testing::StartsWith("iteration times are bimodal in 2 of 3 rows"),
                                 ::testing::EndsWith("At 16 B (float sum, out of place), 10 of 20 iterations took "
                                                     "about 5000 us, and the others about 1000 us.")));
    EXPECT_EQ(bimodal_times_note({rows[2], Row{.bytes = 8}}, ranks, 0), "");
}

TEST(BimodalNote, LeavesOutTheSkippedIterations) {
    const std::vector rows{row_of_iterations(8, {steps(14, 1000, 5000)})};

    EXPECT_NE(bimodal_times_note(rows, {{0, "ash"}}, 0), "");
    EXPECT_EQ(bimodal_times_note(rows, {{0, "ash"}}, 6), "");
    EXPECT_EQ(bimodal_times_note(rows, {{0, "ash"}}, 99), "");
}

TEST(BimodalNote, NamesAGroupThatASlowerOneWouldHide) {
    const std::vector<Rank> ranks{{.rank = 0, .host = "ash"}, {.rank = 1, .host = "elm", .group = 1}};

    EXPECT_THAT(bimodal_times_note({row_of_iterations(8, {steps(20, 9000), steps(10)})}, ranks, 0),
                ::testing::HasSubstr(" in group 1 (rank 1 on elm), 10 of 20"));
}

TEST(BimodalNote, NeedsATenthOfTheCycles) {
    std::vector rows(10, row_of_iterations(8, {steps(0)}));
    rows[3] = row_of_iterations(8, {steps(10)});
    EXPECT_NE(bimodal_times_note(rows, {{0, "ash"}}, 0), "");

    rows.push_back(rows.front());
    EXPECT_EQ(bimodal_times_note(rows, {{0, "ash"}}, 0), "");
}

}  // namespace
}  // namespace rollcall
