#include "report/terminal/host_files.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "core/errors.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

RunRecord search_with(const std::vector<HostStatus>& statuses) {
    RunRecord record;
    set_host_statuses(record, statuses);
    return record;
}

class HostLists : public ::testing::Test {
protected:
    const testing::Scratch scratch;
    const std::filesystem::path bad = scratch.write("bad", "stale\n");
    const std::filesystem::path good = scratch.write("good", "stale\n");
};

TEST_F(HostLists, AreCheckedThenReplacedWhole) {
    const HostFiles files(bad, good, {});
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    std::ifstream reader(good);
    files.write(search_with({{"ip-1.internal", "gpu1", true}, {"b", "", false}, {"c", "", true}}));
    EXPECT_EQ(scratch.read("bad"), "stale\nb\n");
    EXPECT_EQ(scratch.read("good"), "gpu1\nc\n");
    EXPECT_EQ(reader.get(), 's');
    EXPECT_THAT(scratch.names(), ::testing::ElementsAre("bad", "good"));
}

TEST_F(HostLists, TheBadListIsNeitherChangedNorMadeByASearchThatDidNotStart) {
    EXPECT_FALSE(HostFiles(bad, "", {}).write({}));
    EXPECT_FALSE(HostFiles(scratch / "new-bad", "", {}).write({}));
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_THAT(scratch.names(), ::testing::ElementsAre("bad", "good"));
}

TEST_F(HostLists, TheBadListKeepsWhatTheUserWroteAndNamesNoHostTwice) {
    scratch.write("bad", "# by hand\r\nb # cable\r\nold");
    HostFiles(bad, good, {}).write(search_with({{"a"}, {"b"}}));
    EXPECT_EQ(scratch.read("bad"), "# by hand\r\nb # cable\r\nold\na\n");
}

TEST_F(HostLists, AHostLeavesTheBadListOnlyIfThisSearchClearedIt) {
    scratch.write("bad",
                  "\xef\xbb\xbf"
                  "A slots=8\r\nunreachable\nn1\nip-2\nn3\n");
    HostFiles(bad, good, {})
        .write(search_with(
            {{"a", "", true}, {"ip-1", "n1", true}, {"ip-2", "n2", true}, {"c", "n3", true}, {"d", "n3", false}}));
    EXPECT_EQ(scratch.read("bad"), "unreachable\nn3\n");
}

TEST_F(HostLists, ASearchThatEndsWithoutClearingAHostKeepsTheBadHosts) {
    RunRecord search{.facts = {{"", fabric_note_key, "not covered: reductions."}}};
    search.experiments.emplace_back();
    HostFiles(bad, good, {}).write(search);
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_EQ(scratch.read("good"), "");
}

TEST_F(HostLists, HostsThatAllFailInTheSameWayAreNoLongerGood) {
    scratch.write("good", "a\nc\n");
    HostFiles(bad, good, {}).write({.findings = {{Verdict::error, -1, "", "a and c: cannot be reached"}}});
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_EQ(scratch.read("good"), "");
}

TEST_F(HostLists, ANodeWithOneBadHostIsNotGood) {
    HostFiles(bad, good, {})
        .write(search_with({{"a", "n1", true}, {"b", "n1", false}, {"c", "n2", true}, {"d", "n2", true}}));
    EXPECT_EQ(scratch.read("bad"), "stale\nn1\n");
    EXPECT_EQ(scratch.read("good"), "n2\n");
}

TEST_F(HostLists, ALinkStaysALink) {
    std::filesystem::create_symlink("bad", scratch / "link");
    HostFiles(scratch / "link", "", {}).write(search_with({{"a"}}));
    EXPECT_EQ(scratch.read("bad"), "stale\na\n");
    EXPECT_EQ(scratch.read("good"), "stale\n");
}

TEST_F(HostLists, IfOneCannotBeWrittenTheOtherStillIs) {
    const HostFiles files(scratch.write("gone/bad", ""), good, {});
    std::filesystem::remove_all(scratch / "gone");
    EXPECT_THROW(files.write(search_with({{"a", "", true}})), Failure);
    EXPECT_EQ(scratch.read("good"), "a\n");
}

TEST_F(HostLists, AreRefusedIfTheyCannotBeWrittenOrWouldDestroySomething) {
    const auto refusal = [](const char* text) {
        return ::testing::ThrowsMessage<UsageError>(::testing::HasSubstr(text));
    };
    EXPECT_THAT([&] { HostFiles(scratch / "absent/bad", "", {}); }, refusal("with --bad-hosts"));
    EXPECT_THAT([&] { HostFiles("", scratch.path(), {}); }, refusal("with --good-hosts"));
    EXPECT_THAT([&] { HostFiles(bad, scratch / "./bad", {}); }, refusal("both name"));
    EXPECT_THAT([&] { HostFiles(scratch / "new.h5", "", {scratch / "new.h5"}); },
                refusal("already one of this run's input or output files"));
    EXPECT_THAT([&] { HostFiles(scratch.write("old", "\x89HDF\r\n\x1a\n"), "", {}); }, refusal("HDF5"));
}

TEST(DrainCommands, GroupTheBadNodesByReasonAndAreQuotedForAShell) {
    const std::vector<HostStatus> statuses{{"a", "", false, "rail 3 is slow"},
                                           {"b", "", true},
                                           {"c.example", "c", false, "rail 3 is slow"},
                                           {"d;e", "", false, "it's $(bad)\n"}};
    EXPECT_THAT(drain_commands(statuses, "7"),
                ::testing::ElementsAre(
                    "scontrol update NodeName=a,c State=DRAIN Reason='rail 3 is slow (fabric_test 7)'",
                    R"x(scontrol update NodeName='d;e' State=DRAIN Reason='it'\''s $(bad)\x0a (fabric_test 7)')x"));
}

}  // namespace
}  // namespace rollcall
