#include "report/host_files.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "core/errors.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

const Fact closing_note{"", fabric_note_key, "not covered: reductions."};

RunRecord search_with(const std::vector<HostStanding>& standings, bool is_finished = true) {
    RunRecord record;
    set_standings(record, standings);
    if (is_finished) record.facts.push_back(closing_note);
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
    EXPECT_EQ(scratch.read("bad"), "b\n");
    EXPECT_EQ(scratch.read("good"), "gpu1\nc\n");
    EXPECT_EQ(reader.get(), 's');
    EXPECT_THAT(scratch.names(), ::testing::ElementsAre("bad", "good"));
}

TEST_F(HostLists, AreNeitherChangedNorMadeByASearchThatDidNotStart) {
    EXPECT_FALSE(HostFiles(bad, good, {}).write(search_with({}, false)));
    EXPECT_FALSE(HostFiles(scratch / "new-bad", scratch / "new-good", {}).write(search_with({}, false)));
    EXPECT_EQ(scratch.read("bad") + scratch.read("good"), "stale\nstale\n");
    EXPECT_THAT(scratch.names(), ::testing::ElementsAre("bad", "good"));
}

TEST_F(HostLists, AHostThatKeptASearchFromStartingMovesToTheBadOnes) {
    scratch.write("bad", "# by hand\r\nb # cable\r\nold");
    scratch.write("good",
                  "\xef\xbb\xbf"
                  "A slots=8\r\nc\n");
    HostFiles(bad, good, {}).write(search_with({{"a"}, {"b"}}, false));
    EXPECT_EQ(scratch.read("bad"), "# by hand\r\nb # cable\r\nold\na\n");
    EXPECT_EQ(scratch.read("good"), "c\n");
}

TEST_F(HostLists, AHostThatAFindingNamesIsNoLongerGood) {
    scratch.write("good", "a\nb\n");
    HostFiles(bad, good, {}).write({.findings = {{Verdict::error, -1, "a", "a: no driver"}}});
    EXPECT_EQ(scratch.read("bad") + scratch.read("good"), "stale\nb\n");
}

TEST_F(HostLists, OnlyASearchThatFinishedClearsAHost) {
    RunRecord search = search_with({}, false);
    search.experiments.emplace_back();
    HostFiles(bad, good, {}).write(search);
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_EQ(scratch.read("good"), "");
    search.facts.push_back(closing_note);
    HostFiles(bad, good, {}).write(search);
    EXPECT_EQ(scratch.read("bad"), "");
}

TEST_F(HostLists, ANodeWithOneBadHostIsNotGood) {
    HostFiles(bad, good, {})
        .write(search_with({{"a", "n1", true}, {"b", "n1", false}, {"c", "n2", true}, {"d", "n2", true}}));
    EXPECT_EQ(scratch.read("bad"), "n1\n");
    EXPECT_EQ(scratch.read("good"), "n2\n");
}

TEST_F(HostLists, ALinkStaysALink) {
    std::filesystem::create_symlink("bad", scratch / "link");
    HostFiles(scratch / "link", "", {}).write(search_with({{"a"}}));
    EXPECT_EQ(scratch.read("bad"), "a\n");
    EXPECT_EQ(scratch.read("good"), "stale\n");
}

TEST_F(HostLists, OneThatFailsDoesNotCostTheOther) {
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
    EXPECT_THAT([&] { HostFiles(scratch / "new.h5", "", {scratch / "new.h5"}); }, refusal("something else too"));
    EXPECT_THAT([&] { HostFiles(scratch.write("old", "\x89HDF\r\n\x1a\n"), "", {}); }, refusal("HDF5"));
}

TEST(DrainCommands, NameTheBadNodesByReasonAndLeaveAShellNothingToActOn) {
    const std::vector<HostStanding> standings{{"a", "", false, "rail 3 is slow"},
                                              {"b", "", true},
                                              {"c.example", "c", false, "rail 3 is slow"},
                                              {"d;e", "", false, "it's $(bad)\n"}};
    EXPECT_THAT(drain_commands(standings, "7"),
                ::testing::ElementsAre(
                    "scontrol update NodeName=a,c State=DRAIN Reason='rail 3 is slow (fabric_test 7)'",
                    R"x(scontrol update NodeName='d;e' State=DRAIN Reason='it'\''s $(bad)\x0a (fabric_test 7)')x"));
}

}  // namespace
}  // namespace rollcall
