#include "login/launch/joining.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

JoinedNode placed(int ranks, int node, std::string_view range = ":") {
    return place_node({ranks, 8, node, "n0:29400", parse_node_range(range)}, {});
}

TEST(Joining, ANodeStartsAProcessForEachOfItsRanks) {
    const Environment inherited{{"MASTER_PORT", "1"}, {"RANK", "7"}, {"TORCHELASTIC_RUN_ID", "x"}, {"NCCL_A", "1"}};
    const AgentConfig config =
        joined_agent_config(placed(24, 2), test_named("broadcast"), {"test", "-n", "2"}, {{"NCCL_*"}, {{"B", "2"}}});

    EXPECT_THAT(config.command, ElementsAre("test", "--expect-ranks=24", "-n", "2"));
    EXPECT_EQ(config.processes, 8);
    EXPECT_EQ(agent_environment(config, inherited, 3), (Environment{{"RANK", "19"},
                                                                    {"WORLD_SIZE", "24"},
                                                                    {"LOCAL_RANK", "3"},
                                                                    {"LOCAL_WORLD_SIZE", "8"},
                                                                    {"MASTER_ADDR", "n0"},
                                                                    {"MASTER_PORT", "29400"},
                                                                    {"B", "2"},
                                                                    {"ROLLCALL_LAUNCHER", "env"},
                                                                    {"ROLLCALL_RENDEZVOUS", "n0:29400"}}));
}

TEST(Joining, ANodeWithOneRankUsesOneGpu) {
    const JoinedNode node{.nodes = 2, .rendezvous = "n0:1"};

    EXPECT_THAT(joined_agent_config(node, test_named("reduce"), {"test"}, {}).command,
                ::testing::Contains("--ngpus=1"));
    EXPECT_THAT(joined_agent_config(node, test_named("preflight"), {"test"}, {}).gpus, ElementsAre(0));
}

TEST(Joining, TheRangeRenumbersWhetherNranksCountsAllNodesOrItsOwn) {
    for (const auto& [ranks, range] : {std::pair{48, "2:4"}, {32, "2:4"}, {16, "2:4"}, {32, "2:"}}) {
        EXPECT_EQ(placed(ranks, 2, range), (JoinedNode{"", 0, 2, 8, "n0:29400", {}})) << ranks << ' ' << range;
        EXPECT_EQ(placed(ranks, 3, range).node, 1);
        EXPECT_THAT(placed(ranks, 1, range).skip_reason, HasSubstr("node 1 is outside --node-range 2:"));
    }
    EXPECT_NE(placed(32, 2, "0:2").skip_reason, "");
    EXPECT_NE(placed(16, 5, "0:2").skip_reason, "");
}

TEST(Joining, VariablesAndTheChoiceOfGpusFillInWhatIsLeftOut) {
    const Environment environment{{"ROLLCALL_RENDEZVOUS", "[fd00::1]:5"}, {"GPUS_PER_NODE", "4"}};

    EXPECT_EQ(place_node({.ranks = 8, .node = 1}, environment), (JoinedNode{"", 1, 2, 4, "[fd00::1]:5", {}}));
    EXPECT_EQ(place_node({.ranks = 8, .node = 1, .rendezvous = "a:1", .gpus = {0, 4}}, environment),
              (JoinedNode{"", 1, 4, 2, "a:1", {0, 4}}));
    EXPECT_EQ(place_node({.ranks = 2, .ranks_per_node = 2}, {}), (JoinedNode{"", 0, 1, 2, "", {}}));
}

TEST(Joining, NumbersThatDoNotFitAreRefused) {
    const std::pair<JoinRequest, const char*> requests[] = {
        {{12, 8, 0, "a:1"}, "--nranks 12 is not a multiple of the 8 ranks"},
        {{4, 8, 0, "a:1"}, "not a multiple"},
        {{16, 8, 2, "a:1"}, "--node_id is 2, but --nranks 16 gives only 2 nodes"},
        {{32, 8, 4, "a:1", {2, {}}}, "--node_id is 4"},
        {{16, 8, 0, "a:1", {0, 3}}, "--node-range 0:3 goes past the 2 nodes"},
        {{16, 8, 0, "a:1", {2, {}}}, "goes past"},
        {{16, 8, 0, "a:1", {}, {0, 1}}, "--gpus names 2 GPUs, but --ranks_per_node is 8"},
        {{{}, 8, 0, "a:1"}, "--nranks is missing"},
        {{16, {}, 0, "a:1"}, "--ranks_per_node is missing"},
        {{16, 8, {}, "a:1"}, "--node_id is missing"},
        {{8, 8, {}, "", {1, 2}}, "--node_id is missing"},
        {{16, 8, 0, ""}, "2 nodes need a rendezvous address"},
        {{16, 8, 0, "10.0.0.1"}, "is not HOST:PORT"}};
    for (const auto& request : requests) {
        EXPECT_THAT([&] { place_node(request.first, {}); }, ThrowsMessage<UsageError>(HasSubstr(request.second)));
    }
}

TEST(Joining, OnlyTheGpusInUseAreFilteredAndAMissingOneIsUnknown) {
    EXPECT_THAT(models_in_use({.ranks_per_node = 2}, {"a", "b", "c"}), ElementsAre("a", "b"));
    EXPECT_THAT(models_in_use({.ranks_per_node = 2, .gpus = {2, 3}}, {"a", "b", "c"}), ElementsAre("c", ""));
}

TEST(Joining, ACrashIsMappedToTheExitCodeOfAVerdict) {
    for (const int code : {0, 1, 2, 6, 130, 143}) EXPECT_EQ(joined_exit_code(code), code);
    EXPECT_EQ(joined_exit_code(137), 5);
    EXPECT_EQ(joined_exit_code(127), 4);
}

}  // namespace
}  // namespace rollcall
