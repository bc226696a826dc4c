#include <gmock/gmock.h>

#include "sample_messages.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(RasText, NamesTheRankThatIsBehindAndItsHost) {
    EXPECT_THAT(evidence_in(ras_text_with_rank_behind(9)).launch_counts,
                ElementsAre(FieldsAre("00000000000000ab", "AllReduce", 4, 9, 3, false,
                                      ElementsAre(FieldsAre(3, "192.0.2.2", 8)))));
    const LogEvidence evidence =
        evidence_in(nccl_lines_of_four_ranks() + with_prefix("oak1: ", ras_text_with_rank_behind(9)));
    EXPECT_THAT(evidence.launch_counts.at(0).members, ElementsAre(FieldsAre(3, "oak2", 8)));
}

TEST(RasText, DoesNotTakeARankInASmallerCommunicatorForTheJobs) {
    const std::string text = ras_heading + R"(#1-1 (00000000000000cd) MISMATCH
  Communicator ranks have different collective operation counts
  Rank 0 has launched up to operation 1 -- GPU 0 managed by process 702 on node 192.0.2.2
  Rank 1 has not launched any operations -- GPU 1 (NVML 5) managed by process 703 on node 192.0.2.2
)";
    EXPECT_THAT(evidence_in(text).launch_counts.at(0).members,
                ElementsAre(FieldsAre(-1, "192.0.2.2", 1), FieldsAre(-1, "192.0.2.2", 0)));
    EXPECT_THAT(evidence_in(nccl_lines_of_four_ranks() + text).launch_counts.at(0).members,
                ElementsAre(FieldsAre(2, "oak2", 1), FieldsAre(3, "oak2", 0)));
}

TEST(RasText, ShowsNothingBehindIfTheCountsRiseBetweenQueries) {
    EXPECT_THAT(evidence_in(ras_text_with_rank_behind(9) + ras_text_with_rank_behind(50)).launch_counts, IsEmpty());
    EXPECT_TRUE(evidence_in(ras_text_with_rank_behind(9) + ras_text_with_rank_behind(9)).launch_counts.at(0).is_steady);
}

TEST(RasText, NamesADeadProcessInOldAndNewWords) {
    const std::string dead = ras_heading + R"(DEAD
  1 job process is considered dead (unreachable via the RAS network)
  Process 703 on node 192.0.2.2 managing GPU 1

#0-0 (00000000000000ab) INCOMPLETE
  Missing communicator data from 1 rank
)";
    for (const char* rank :
         {"  The missing rank: 3\n", "  Rank 3 -- GPU 1 managed by process 703 on node 192.0.2.2\n"}) {
        EXPECT_THAT(evidence_in(dead + rank).failures,
                    ElementsAre(is_failure(3, "192.0.2.2", FailureKind::lost, HasSubstr("given up on process 703"))));
    }
    EXPECT_THAT(evidence_in(dead + ras_heading).failures, IsEmpty()) << "only the last query counts";
}

TEST(RasText, DoesNotCallARankLostThatHasLeftItsCommunicator) {
    EXPECT_THAT(evidence_in(ras_heading + R"(#0-0 (00000000000000ab) MISMATCH
  Communicator ranks have different status
  3 ranks have status RUNNING
  Rank 3 has status NOCOMM -- GPU 1 managed by process 703 on node 192.0.2.2
)")
                    .failures,
                IsEmpty());
}

TEST(RasJson, IsReadAmongOtherLinesOrAsOneLine) {
    std::string as_one_line = ras_json;
    std::erase(as_one_line, '\n');
    for (const std::string& text : {"step 1\n" + ras_json + "step 2\n", with_prefix("oak1: ", ras_json), as_one_line}) {
        const LogEvidence evidence = evidence_in(text);
        EXPECT_THAT(evidence.failures, ElementsAre(is_failure(2, "192.0.2.2", FailureKind::lost, _)));
        EXPECT_THAT(evidence.launch_counts,
                    ElementsAre(FieldsAre("ab", "AllReduce", 3, 9, 1, false,
                                          ElementsAre(FieldsAre(0, _, 9), FieldsAre(1, _, 8)))));
    }
}

TEST(RasJson, ThatIsCutOffOrTooDeepIsRefused) {
    EXPECT_TRUE(messages_in(ras_json.substr(0, 300)).has_cut_ras_report);
    EXPECT_TRUE(messages_in(ras_json.substr(0, 80) + std::string(50'000, '[')).has_cut_ras_report);
    EXPECT_FALSE(messages_in("{\n\"nccl_version\": \"2.29.1\"\n}\n").has_cut_ras_report);
}

}  // namespace
}  // namespace rollcall::job_logs
