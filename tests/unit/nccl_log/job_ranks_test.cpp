#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/nccl_logs.hpp"

namespace rollcall {
namespace {

/// The process on GPU `gpu` of the job, which has two on each host, joins a communicator.
std::string joins(int gpu, int rank, int size, int first_pid = 100) {
    std::string lines;
    for (const char* stage : {"START", "COMPLETE"}) {
        lines += fmt::format("n{0}:{1}:{1} [{2}] NCCL INFO comm 0xa rank {3} nranks {4} cudaDev {2} - Init {5}\n",
                             gpu / 2, first_pid + gpu, gpu % 2, rank, size, stage);
    }
    return lines;
}

void expect_job_ranks(const std::string& log, int size, const std::vector<int>& expected) {
    const NcclLogSummary summary = testing::summary_of(log);
    std::vector<int> ranks;
    ranks.reserve(summary.ranks.size());
    for (const NcclRank& rank : summary.ranks) ranks.push_back(rank.rank);
    EXPECT_EQ(ranks, expected);
    EXPECT_EQ(summary.world_size, size);
}

std::string pairs_on_each_host() { return joins(0, 0, 2) + joins(1, 1, 2) + joins(2, 0, 2) + joins(3, 1, 2); }

TEST(JobRanks, ComeFromTheCommunicatorOfAllRanks) {
    expect_job_ranks(pairs_on_each_host() + joins(0, 0, 4) + joins(1, 1, 4) + joins(2, 2, 4) + joins(3, 3, 4), 4,
                     {0, 1, 2, 3});
}

TEST(JobRanks, AreNotKnownIfThatCommunicatorWasNeverMade) {
    expect_job_ranks(pairs_on_each_host(), 0, {-1, -1, -1, -1});
    expect_job_ranks(joins(0, 0, 1) + joins(1, 0, 3) + joins(2, 1, 3) + joins(3, 2, 3), 0, {-1, -1, -1, -1});
}

TEST(JobRanks, AProcessThatDidNotJoinItHasNone) {
    expect_job_ranks(pairs_on_each_host() + joins(0, 0, 4) + joins(1, 1, 4) + joins(2, 2, 4), 4, {0, 1, -1, 2});
}

TEST(JobRanks, SurviveARestartOnTheSameGpusOnly) {
    const std::string first = joins(0, 0, 2) + joins(1, 1, 2);
    expect_job_ranks(first + joins(0, 0, 2, 200) + joins(1, 1, 2, 200), 2, {0, 0, 1, 1});
    expect_job_ranks(first + joins(0, 1, 2, 200) + joins(1, 0, 2, 200), 0, {-1, -1, -1, -1});
}

}  // namespace
}  // namespace rollcall
