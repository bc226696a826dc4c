#include "ranks/split.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;

/// Two GPUs a process. The second host's processes have its GPUs in reverse PCI order.
std::vector<int> groups_by(const SplitRule& rule) {
    std::vector<Rank> ranks;
    for (const char* pci : {"18", "2a", "3b", "4c", "3b", "4c", "18", "2a"}) {
        const int rank = static_cast<int>(ranks.size());
        ranks.push_back({.rank = rank, .host = rank < 4 ? "node9" : "node10", .pci = pci, .process = rank / 2});
    }
    assign_groups(rule, ranks);
    std::vector<int> groups;
    groups.reserve(ranks.size());
    for (const Rank& rank : ranks) groups.push_back(rank.group);
    return groups;
}

TEST(Splitting, GroupsByHostOrByPciOrder) {
    EXPECT_THAT(groups_by(parse_split("Host", false)), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
    EXPECT_THAT(groups_by(parse_split("rail", false)), ElementsAre(0, 1, 2, 3, 2, 3, 0, 1));
}

TEST(Splitting, DoesArithmeticOnTheRankOrTheProcess) {
    EXPECT_THAT(groups_by(parse_split("MOD 3", false)), ElementsAre(0, 1, 2, 0, 1, 2, 0, 1));
    EXPECT_THAT(groups_by(parse_split("MOD 3", true)), ElementsAre(0, 0, 1, 1, 2, 2, 0, 0));
    EXPECT_THAT(groups_by(parse_split(" div 0b11 ", false)), ElementsAre(0, 0, 0, 1, 1, 1, 2, 2));
    EXPECT_THAT(groups_by(parse_split("|0X3", false)), ElementsAre(3, 3, 3, 3, 7, 7, 7, 7));
    EXPECT_THAT(groups_by(parse_split("&5", false)), ElementsAre(0, 1, 0, 1, 4, 5, 4, 5));
    EXPECT_THAT(groups_by(parse_split_mask("fffffffe")), ElementsAre(0, 0, 0, 0, 2, 2, 2, 2));
    EXPECT_THAT(groups_by(parse_split_mask("0x0")), ElementsAre(0, 0, 0, 0, 0, 0, 0, 0));
}

TEST(Splitting, DividesEachSetOfHostsAsAJobOfItsOwn) {
    const auto groups = [](std::string_view hosts, const SplitRule& rule) {
        std::vector<Rank> ranks;
        for (const char host : hosts) {
            const int rank = static_cast<int>(ranks.size());
            ranks.push_back({.rank = rank, .host = {host}, .process = rank});
        }
        assign_groups(rule, ranks, 2);
        std::string numbers;
        for (const Rank& rank : ranks) numbers += std::to_string(rank.group);
        return numbers;
    };
    EXPECT_EQ(groups("aabbccddee", {}), "0000111122");
    EXPECT_EQ(groups("dcbadcba", {}), "00110011");
    EXPECT_EQ(groups("aabbccdd", parse_split("rail", false)), "01012323");
    EXPECT_EQ(groups("aabbccdd", parse_split("DIV 3", false)), "00012223");
    EXPECT_EQ(groups("aabbccdd", parse_split("DIV 3", true)), "00012223");
    EXPECT_EQ(describe(parse_split("rail", false), 2), "2 hosts and rail");
}

TEST(Splitting, RefusesWhatItCannotRead) {
    for (const char* text : {"", "8", "MOD", "MOD 0", "/0", "MOD -1", "AND 0x", "AND 7 1", "XOR 1", "host", "& 0b2"}) {
        EXPECT_THROW(parse_split(text, true), UsageError) << text;
    }
    EXPECT_THROW(parse_split_mask("0xg"), UsageError);
}

}  // namespace
}  // namespace rollcall
