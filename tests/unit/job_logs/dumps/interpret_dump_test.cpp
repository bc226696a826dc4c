#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "dump_examples.hpp"

namespace rollcall::job_logs {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

json entry_in(const std::string& group, int pg_id, const json& changes = json::object()) {
    json entry{{"pg_id", pg_id},
               {"process_group", json::array({group, "tp"})},
               {"collective_seq_id", 7},
               {"profiling_name", "nccl:all_reduce"},
               {"state", "started"}};
    entry.update(changes);
    return entry;
}

std::string dump_of_one(const json& changes) {
    return json{{"entries", json::array({entry_in("2", 1, changes)})}, {"pg_config", {{"2", {{"ranks", "[0, 1]"}}}}}}
        .dump();
}

/// The `last_enqueued` of each of `names`, where that of a pg_id is the pg_id itself.
std::vector<std::int64_t> matched_ids(const std::vector<std::string>& names, const std::vector<int>& pg_ids,
                                      const std::vector<json>& entries = {}) {
    nlohmann::ordered_json dump{{"entries", json(entries)}};
    for (const auto& name : names)
        dump["pg_config"][name] = {{"desc", name == "0" ? "default_pg" : "tp"}, {"ranks", "[0, 1]"}};
    for (const int id : pg_ids) dump["pg_status"][std::to_string(id)]["last_enqueued_collective"] = std::to_string(id);
    std::vector<std::int64_t> found;
    for (const DumpGroup& group : dump_in(dump.dump()).groups) found.push_back(group.last_enqueued);
    return found;
}

TEST(InterpretDump, SplitsTheNameOfACall) {
    const auto shape = [](const char* name) { return dump_in(dump_of_one({{"profiling_name", name}})).shapes.at(0); };
    EXPECT_EQ(shape("nccl:send 1->0"), (CallShape{"send", "nccl", 0}));
    EXPECT_EQ(shape("nccl:recv 0<-1"), (CallShape{"recv", "nccl", 1}));
    EXPECT_EQ(shape("gloo:barrier"), (CallShape{"barrier", "gloo"}));
    EXPECT_EQ(shape("coalesced"), (CallShape{"coalesced"}));
}

TEST(InterpretDump, CountsTheElementsOfAllTensors) {
    const RankDump dump = dump_in(dump_of_one(json::parse(
        R"({"input_sizes": [[2048, 1, 5120], [], [0, 3]], "input_dtypes": ["Half", "Int", "Int"], "output_sizes": []})")));
    EXPECT_THAT(dump.shapes, ElementsAre(CallShape{"all_reduce", "nccl", -1, 2048 * 5120 + 1, 0, "Half", ""}));
}

TEST(InterpretDump, NamesAFieldThatIsNotValid) {
    for (const char* change :
         {R"({"state": "lost"})", R"({"state": null})", R"({"collective_seq_id": null})",
          R"({"collective_seq_id": 1.5})", R"({"op_id": 9223372036854775807})", R"({"op_id": []})",
          R"({"input_sizes": [[-4]]})", R"({"input_sizes": [4]})", R"({"output_sizes": [[4294967296, 4294967296]]})",
          R"({"input_dtypes": [1]})", R"({"process_group": []})", R"({"profiling_name": 3})",
          R"({"profiling_name": "nccl:send 1->2"})"}) {
        const json changes = json::parse(change);
        EXPECT_THAT(refusal_of(dump_of_one(changes)), HasSubstr('`' + changes.begin().key() + '`')) << change;
    }
    for (const char* ranks : {"", "[1", "[1,]", "[1 2]", "[1, 1]", "[-1, 1]", "[0, ..., 7]"})
        EXPECT_THAT(refusal_of(json{{"pg_config", {{"2", {{"ranks", ranks}}}}}}.dump()), HasSubstr("`ranks`")) << ranks;
}

TEST(InterpretDump, RefusesWhatIsPastALimit) {
    EXPECT_THAT(refusal_of(dump_of_one({{"profiling_name", std::string(257, 'x')}})), HasSubstr("256 bytes in a name"));
    EXPECT_THAT(refusal_of(R"({"pg_config": {"0": {"ranks": "[1, 1048576]"}}})"), HasSubstr("1048576 ranks"));
    EXPECT_THAT(refusal_of("\x80\x04}\x8c\007entries](" + std::string(most_dump_entries + 1, 'N') + "es."),
                HasSubstr("500000 entries"));
    EXPECT_THAT(refusal_of("\x80\x04}\x8c\011pg_config}(" + std::string(2 * most_dump_groups + 2, 'N') + "us."),
                HasSubstr("65536 groups"));
}

TEST(InterpretDump, KeepsAGroupWhoseRanksAreNotListed) {
    for (const char* config :
         {R"({"2": {"desc": "tp", "ranks": "[]"}})", R"({"2": {}})", R"({"": {"ranks": "[5]"}})", "{}", "null"}) {
        const json dump{{"pg_config", json::parse(config)}, {"entries", json::array({entry_in("2", 1)})}};
        EXPECT_THAT(dump_in(dump.dump()).groups, ElementsAre(DumpGroup{"2", "tp"})) << config;
    }
}

TEST(InterpretDump, ReadsAnOldDumpWithOneSequenceAndNoTypes) {
    const RankDump dump = dump_in(R"({"entries": [{"pg_id": 1, "process_group": "4", "seq_id": 9, "state": "scheduled",
        "profiling_name": "nccl:send 0->1", "input_sizes": [[3, 4]]}], "version": "1.5", "pg_config": {"4": [1, 5]}})");
    EXPECT_THAT(dump.groups, ElementsAre(DumpGroup{"4", "", {1, 5}}));
    EXPECT_THAT(dump.shapes, ElementsAre(CallShape{"send", "nccl", 1, 12}));
    EXPECT_THAT(dump.entries, ElementsAre(DumpEntry{.collective_seq_id = 9, .is_p2p = true}));
}

TEST(InterpretDump, NamesTheGroupsOfVersion14AlikeOnAllRanks) {
    const auto groups = [](const std::string& config) {
        return dump_in("\x80\x04}\x8c\011pg_config}(" + config + "us.").groups;
    };
    const auto one = groups("K\1](K\1K\2eK\2](K\1K\3eK\3](K\1K\3e");
    const auto other = groups("K\7](K\1K\3e");
    ASSERT_EQ(one.size(), 3);
    EXPECT_THAT(other, ElementsAre(one[1]));
}

TEST(InterpretDump, RefusesCallsWithoutAGroup) {
    EXPECT_THAT(refusal_of(dump_of_one({{"process_group", nullptr}})), HasSubstr("does not say in which group"));
}

TEST(InterpretDump, KeepsOnlyTheCallsSinceAGroupWasMadeAgain) {
    const json dump{{"entries", {entry_in("0", 0), entry_in("1", 1), entry_in("0", 2, {{"collective_seq_id", 1}})}}};
    const auto entries = dump_in(dump.dump()).entries;
    ASSERT_EQ(entries.size(), 2);
    EXPECT_EQ(entries[0].group, 1);
    EXPECT_EQ(entries[1].collective_seq_id, 1);
}

TEST(InterpretDump, FindsAStatusByThePgIdOfAnEntryAndNotByTheName) {
    EXPECT_THAT(matched_ids({"2", "3"}, {1, 2, 3}, {entry_in("2", 1), entry_in("3", 2)}), ElementsAre(1, 2));
}

TEST(InterpretDump, PairsTheStatusesOfGroupsWithoutEntriesInOrder) {
    EXPECT_THAT(matched_ids({"101", "33", "6"}, {1, 4, 15}), ElementsAre(15, 4, 1));
    EXPECT_THAT(matched_ids({"3", "4", "5", "6"}, {1, 4, 9}, {entry_in("5", 4)}), ElementsAre(-1, -1, 4, 9));
    EXPECT_THAT(matched_ids({"0", "9f2c"}, {0, 1}), ElementsAre(0, -1));
}

TEST(InterpretDump, DoesNotGuessAStatus) {
    EXPECT_THAT(matched_ids({"3", "4", "5"}, {1, 2}), ElementsAre(-1, -1, -1));
    EXPECT_THAT(matched_ids({"3", "4", "5"}, {1, 2, 3}, {entry_in("4", 3), entry_in("5", 2)}), ElementsAre(-1, 3, 2));
}

}  // namespace
}  // namespace rollcall::job_logs
