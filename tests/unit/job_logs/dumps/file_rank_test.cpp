#include "job_logs/dumps/file_rank.hpp"

#include <gmock/gmock.h>

#include <map>

namespace rollcall::job_logs {
namespace {

TEST(FileRank, IsTheNumberAfterRankOrAtTheEnd) {
    const std::map<std::string, int> ranks{{"rank_3", 3},
                                           {"rank_9/job7/_dump_12", 12},
                                           {"nccl_trace_rank_7.json", 7},
                                           {"comm_lib_trace_rank_16383.pkl.gz", 16383},
                                           {"RANK-007.JSON", 7},
                                           {"rank3_node12", 3},
                                           {"rank_3 (1)", 3},
                                           {"rank_3_20260101", 3},
                                           {"rank_20260101_3", 3},
                                           {"local_rank_1_rank_9", 9},
                                           {"job4711_5.pickle", 5},
                                           {"trace.5", 5},
                                           {"5.json.bz2", 5},
                                           {"0", 0}};
    for (const auto& [name, rank] : ranks) EXPECT_EQ(rank_in_file_name(name), rank) << name;
}

TEST(FileRank, IsNotGuessed) {
    for (const char* name : {"-", "", "rank_3/dump.pkl", "rank_4711_3", "local_rank_1", "node_rank_1.json",
                             "dump_20260101", "h100_dump", "dump.bz2", "rank_99999999999999999999"})
        EXPECT_EQ(rank_in_file_name(name), std::nullopt) << name;
}

}  // namespace
}  // namespace rollcall::job_logs
