#include <gmock/gmock.h>

#include "history/wording.hpp"
#include "nights.hpp"

namespace rollcall::nights {
namespace {

using testing::IsEmpty;

constexpr const char* slow_gpu = "1650000000017";
constexpr const char* good_gpu = "1650000000042";

/// `serials` are blamed twice in `old`, and are then in `new`. No run has both hosts.
std::vector<RunRecord> move_of(const std::vector<std::string>& serials) {
    return {blaming(run_on(1, {{"old", serials}}), "old"), blaming(run_on(2, {{"old", serials}}), "old"),
            run_on(3, {{"new", serials}})};
}

std::vector<MovedGpu> moves_in(const std::vector<RunRecord>& records) {
    std::vector<MovedGpu> moves;
    for (const HostHistory& host : history_over(records).hosts)
        moves.insert(moves.end(), host.gpus_arrived.begin(), host.gpus_arrived.end());
    return moves;
}

TEST(MovedGpu, TakesItsBlameAndItsRankToTheNewHost) {
    const std::vector<Host> before{{"a", {slow_gpu}}, {"b"}, {"c", {good_gpu}}};
    const std::vector<Host> after{{"a", {good_gpu}}, {"b"}, {"c", {slow_gpu}}};
    const History history = history_over({run_on(5, after), blaming(run_on(4, after), "b"),
                                          blaming(run_on(1, before), "a"), blaming(run_on(2, before), "a")});

    ASSERT_THAT(names_in(history), testing::ElementsAre("c", "b", "a"));
    EXPECT_EQ(history.hosts[0].blamed, 0);
    EXPECT_EQ(history.hosts[0].blamed_with_present_gpus, 2);
    EXPECT_THAT(history_notes(history.hosts[0]),
                testing::ElementsAre("now holds GPU 1650000000017, blamed 2 times in a: 20% slower"));
    EXPECT_EQ(history.hosts[2].blamed, 2);
    EXPECT_EQ(history.hosts[2].blamed_with_present_gpus, 0);
    EXPECT_THAT(history_notes(history.hosts[2]),
                testing::ElementsAre("GPU 0: 20% slower", "GPU 1650000000017 has left, and is in c since 2026-01-04"));
}

TEST(MovedGpu, IsFollowedThroughSeveralHosts) {
    std::vector<RunRecord> records = move_of({slow_gpu});
    records.back() = blaming(records.back(), "new");
    records.push_back(run_on(4, {{"third", {slow_gpu}}}));
    const HostHistory first = history_over(records).hosts.front();
    EXPECT_EQ(first.host, "third");
    EXPECT_EQ(first.blamed_with_present_gpus, 3);
    EXPECT_EQ(first.gpus_arrived.size(), 2);
}

TEST(MovedGpu, HasNotLeftOnceItIsBack) {
    std::vector<RunRecord> records = move_of({slow_gpu});
    records.push_back(run_on(3, {{"old", {good_gpu}}}));
    records.push_back(run_on(4, {{"old", {slow_gpu}}}));
    EXPECT_THAT(moves_in(records), IsEmpty());
    EXPECT_EQ(host_in(history_over(records), "old").blamed_with_present_gpus, 2);
}

TEST(MovedGpu, MayBeOneOfTwoOnABoardOrHaveOnlyAUuid) {
    EXPECT_EQ(moves_in(move_of({slow_gpu, slow_gpu})).size(), 1);
    std::vector<RunRecord> records = move_of({""});
    for (RunRecord& record : records) {
        record.parts[0].uuid = "GPU-5fd4c1a2-0c3e-4b7d-9a11-3f2e8d6c7b90";
        for (Finding& finding : record.findings) finding.parts = record.parts;
    }
    EXPECT_THAT(moves_in(records), testing::ElementsAre(MovedGpu{records[0].parts[0].uuid, "old", "new", 2,
                                                                 "20% slower", "2026-01-03T02:00:00Z"}));
}

TEST(MovedGpu, APlaceholderIsNotASerial) {
    for (const char* serial : {"", "0", "N/A", "[N/A]", "Not Specified", "0000000000000", "9999999999999", "0123456789",
                               "GPU-00000000-0000-0000-0000-000000000000", "MIG-5fd4c1a2-0c3e-4b7d-9a11-3f2e8d6c7b90"})
        EXPECT_THAT(moves_in(move_of({serial})), IsEmpty()) << serial;
    EXPECT_THAT(moves_in(move_of({slow_gpu, slow_gpu, slow_gpu})), IsEmpty());
}

TEST(MovedGpu, ASerialThatIsInTwoHostsAtOnceIsNotFollowed) {
    std::vector<RunRecord> together = move_of({slow_gpu});
    together.push_back(run_on(2, {{"x", {slow_gpu}}, {"y", {slow_gpu}}}));
    EXPECT_THAT(moves_in(together), IsEmpty());

    std::vector<RunRecord> in_turn = move_of({slow_gpu});
    in_turn.push_back(run_on(4, {{"old", {slow_gpu}}}));
    in_turn.push_back(run_on(5, {{"new", {slow_gpu}}}));
    EXPECT_THAT(moves_in(in_turn), IsEmpty());
}

TEST(MovedGpu, AnotherUuidMeansAnotherGpu) {
    std::vector<RunRecord> records = move_of({slow_gpu});
    for (const std::size_t run : {0, 1}) records[run].findings[0].parts[0].uuid = "GPU-1a";
    records[2].parts[0].uuid = "GPU-1a";
    EXPECT_EQ(moves_in(records).size(), 1);
    records[2].parts[0].uuid = "GPU-2b";
    EXPECT_THAT(moves_in(records), IsEmpty());
}

TEST(MovedGpu, InstancesOfOneGpuInTwoContainersAreNotAMove) {
    std::vector<RunRecord> records = move_of({slow_gpu});
    for (RunRecord& record : records) {
        record.ranks[0].uuid = "MIG-" + record.ranks[0].host;
        record.ranks[0].pci = record.parts[0].pci = "0000:18:00.0";
    }
    EXPECT_THAT(moves_in(records), IsEmpty());
}

}  // namespace
}  // namespace rollcall::nights
