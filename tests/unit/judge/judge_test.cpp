#include <gmock/gmock.h>

#include "judge/corruption.hpp"
#include "judge/limits.hpp"

namespace rollcall {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Row row(std::uint64_t bytes, double time_us, double busbw, bool in_place = false) {
    return {.bytes = bytes,
            .count = bytes / 4,
            .dtype = "float",
            .op = "sum",
            .in_place = in_place,
            .time_us = time_us,
            .busbw = busbw};
}

auto is_only(Verdict kind, const std::string& text) { return ElementsAre(FieldsAre(kind, -1, "", HasSubstr(text))); }

TEST(Limits, BandwidthIsJudgedAtTheLargestSizeAndLatencyAtTheSmallest) {
    const std::vector rows{row(8, 10, 0.001), row(1024, 5, 200), row(4096, 900, 100)};

    EXPECT_THAT(judge_limits({.ranks = 2, .min_busbw = 100, .max_latency_us = 10}, rows, true), IsEmpty());
    EXPECT_THAT(judge_limits({.ranks = 2, .min_busbw = 101}, rows, true), is_only(Verdict::slow, "100 GB/s at 4 KiB"));
    EXPECT_THAT(judge_limits({.ranks = 2, .max_latency_us = 9}, rows, true), is_only(Verdict::slow, "10 us at 8 B"));
}

TEST(Limits, TheWorsePlacementCountsUnlessItsTimeIncludesACopy) {
    std::vector rows{row(8, 1, 100), row(8, 1, 50, true)};
    const rollcall::Run run{.ranks = 2, .min_busbw = 80};
    EXPECT_THAT(judge_limits(run, rows, true), is_only(Verdict::slow, "in place"));

    rows[1].staged = true;
    EXPECT_THAT(judge_limits(run, rows, true), IsEmpty());
    EXPECT_THAT(judge_limits(run, {rows[1]}, true), is_only(Verdict::slow, "in place"));
}

TEST(Limits, EachTypeIsJudgedOnItsOwn) {
    std::vector rows{row(8, 1, 50), row(16, 1, 100)};
    rows[0].dtype = "half";

    EXPECT_THAT(judge_limits({.ranks = 2, .min_busbw = 80}, rows, true), is_only(Verdict::slow, "half"));
}

TEST(Limits, AnEmptyRowIsNeverJudged) {
    EXPECT_THAT(judge_limits({.ranks = 8, .max_latency_us = 5}, {row(0, 99, 0), row(128, 4, 1)}, true), IsEmpty());
    EXPECT_THAT(judge_limits({.ranks = 8, .min_busbw = 5}, {row(0, 99, 0)}, true),
                is_only(Verdict::incomplete, "nothing was tested"));
}

TEST(Limits, WhatCannotBeToldIsIncompleteAndNotSlow) {
    EXPECT_THAT(judge_limits({.ranks = 1, .max_latency_us = 5}, {row(8, 1, 0)}, true),
                is_only(Verdict::incomplete, "one rank"));
    EXPECT_THAT(judge_limits({.ranks = 2, .min_busbw = 5}, {row(8, 1, 9)}, true, true),
                is_only(Verdict::incomplete, "share a GPU"));
    EXPECT_THAT(judge_limits({.ranks = 1, .min_busbw = 5}, {row(8, 1, 0)}, true),
                is_only(Verdict::incomplete, "one rank"));
    EXPECT_THAT(judge_limits({.ranks = 2, .min_busbw = 5}, {row(8, 1, 1)}, false),
                is_only(Verdict::incomplete, "did not fit"));
}

std::vector<Rank> ranks(int count) {
    std::vector<Rank> all(count);
    for (int rank = 0; rank < count; ++rank) all[rank] = {rank, rank < 2 ? "node01" : "node02"};
    return all;
}

TEST(Corruption, NamesTheRankHostOffsetBitsAndCommand) {
    EXPECT_THAT(
        judge_mismatches(row(64, 1, 1), {{3, 1, 12, 0x3f800000, 0x1}}, ranks(4), "again"),
        ElementsAre(Finding{Verdict::corrupt, 3, "node02",
                            "rank 3 on node02 holds 1 wrong element at 64 B (float sum, out of place). The first is at "
                            "byte offset 12 (element 3): expected 0x3f800000, actual 0x00000001. Repeat with: again"}));
}

TEST(Corruption, RanksThatAgreeOnAWrongValueAreNotBlamed) {
    const std::vector<Mismatch> mismatches{{0, 1, 0, 1, 2}, {1, 1, 0, 1, 2}, {2, 1, 0, 1, 2}};

    EXPECT_THAT(judge_mismatches(row(64, 1, 1), mismatches, ranks(3), ""),
                AllOf(is_only(Verdict::corrupt, "ranks 0-2 on node01 and node02"),
                      is_only(Verdict::corrupt, "cannot be told")));
}

TEST(Corruption, ThousandsOfRanksFoldIntoAFewFindings) {
    std::vector<Mismatch> mismatches(4096);
    for (int rank = 0; rank < 4096; ++rank) mismatches[rank] = {rank, 1, 0, 0, rank + 1U};

    const auto findings = judge_mismatches(row(64, 1, 1), mismatches, ranks(4096), "");

    ASSERT_EQ(findings.size(), 17U);
    EXPECT_THAT(findings.back(), FieldsAre(Verdict::corrupt, -1, _, HasSubstr("ranks 16-4095 on node02")));
}

}  // namespace
}  // namespace rollcall
