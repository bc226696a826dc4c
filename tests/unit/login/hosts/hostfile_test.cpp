#include "login/hosts/hostfile.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <sstream>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string normalised(const std::string& text) {
    std::istringstream bytes(text);
    return format_hostfile(read_hostfile(bytes, "file"));
}

TEST(Hostfile, ReadsEachStyle) {
    EXPECT_EQ(normalised("# racks\n\nb7\tslots=8 max_slots=16\na2 slots = 4 # half\nc max-slots=2\nd\n"),
              "b7 slots=8\na2 slots=4\nc slots=2\nd\n");
    EXPECT_EQ(normalised(" gpu1:8\ngpu2:4 ifhn=gpu2-ib binding=core\ngpu3  user=ops\n"),
              "gpu1 slots=8\ngpu2 slots=4\nops@gpu3\n");
    EXPECT_EQ(normalised("p2\np2\np1\nP2\np1\n"), "p2 slots=3\np1 slots=2\n");
    EXPECT_EQ(normalised("ops@10.1.2.3:2\nfd00::7 port=2222\nn[08-10] slots=1\n^n09"),
              "ops@10.1.2.3 slots=2\nfd00::7 port=2222\nn08 slots=1\nn10 slots=1\n");
    EXPECT_EQ(normalised("[fd00::7]:8\nops@[fd00::]\n[1-2]:4"), "fd00::7 slots=8\nops@fd00::\n1 slots=4\n2 slots=4\n");
    EXPECT_EQ(normalised("# none\n"), "");
}

TEST(Hostfile, ReadsWhatWindowsWrites) {
    using namespace std::string_literals;
    EXPECT_EQ(normalised("\xEF\xBB\xBFn1 slots=2\r\nn2\r\n"), "n1 slots=2\nn2\n");
    EXPECT_EQ(normalised("\xFF\xFEn\0001\0\r\0\n\0"s), "n1\n");
}

TEST(Hostfile, ReadsBackWhatItWrites) {
    const std::vector<HostSpec> hosts{{"a", "j.doe@corp.example", 8, 22}, {"::1", "ops"}, {"c.example", "", 1}};
    std::istringstream bytes(format_hostfile(hosts));
    EXPECT_EQ(read_hostfile(bytes, "file"), hosts);
}

TEST(Hostfile, RefusesAnInvalidHostAndNamesItsLine) {
    for (const std::string line :
         {"-oProxyCommand=x", "$(reboot)", "'n1'", "a;b", "n1 n2", "n1 slot=8", "n1 slots=0", "n1 slots=8x",
          "n1:", ":4", "n1 port=65536", "-l@n1", "@n1", "n1 user=`id`", "n[1-", "^", ",", "slots=8", "n\xC3\xA9"}) {
        EXPECT_THAT([&] { normalised("good\n\n" + line); }, ThrowsMessage<UsageError>(HasSubstr("file, line 3: ")))
            << line;
    }
}

TEST(Hostfile, RefusesAnOverlongLineAndConflictingUsers) {
    EXPECT_THAT([] { normalised("a\n" + std::string(70'000, 'b')); },
                ThrowsMessage<UsageError>(HasSubstr("more than 65536 bytes")));
    EXPECT_THAT([] { normalised("x@a\ny@a\n"); }, ThrowsMessage<UsageError>(HasSubstr("a is named twice")));
}

TEST(HostListFlag, TakesBracketsSlotsAndUsers) {
    EXPECT_EQ(format_hostfile(parse_host_list("n[1,3-4]:2,ops@login x,x,")),
              "n1 slots=2\nn3 slots=2\nn4 slots=2\nops@login\nx slots=2\n");
}

TEST(Hostfile, ACaretDropsAHostInAnyDomain) { EXPECT_EQ(normalised("^N2\nn1.lab\nn2.lab\n"), "n1.lab\n"); }

TEST(Hostfile, AddsUpTheQueuesOfGridEngine) {
    EXPECT_EQ(normalised("c1.lab 8 gpu.q@c1 0,0:0,1\nc2 2 all.q UNDEFINED\nc1.lab 4 long@c1\nc3 6\n"),
              "c1.lab slots=12\nc2 slots=2\nc3 slots=6\n");
}

TEST(Hostfile, ARankfileGivesASlotForEachRankAndPutsRankZeroFirst) {
    EXPECT_EQ(normalised("rank 2=b slot=1:0-2\nrank 0 = a slot=0:0,1;1:*\nrank 1=b\n"), "a slots=1\nb slots=2\n");
    EXPECT_EQ(normalised("rank slots=8\n"), "rank slots=8\n");
}

TEST(Hostfile, RefusesALineThatWouldLoseAHost) {
    for (const std::string line : {"b1 2 b2 2", "c1 0 a.q@c1", "c1 2 a.q@c1 0 c2", "rank 0=b", "rank 1=+n0 slot=0",
                                   "rank 1=b slot=0 rank 2=c", "rank 1=b,c", "rank 1=", "b,^c"}) {
        EXPECT_THAT([&] { normalised("rank 0=a\n" + line); }, ThrowsMessage<UsageError>(HasSubstr("file, line 2: ")))
            << line;
    }
}

TEST(HostfileProperties, EveryStyleGivesTheSameHosts) {
    EXPECT_TRUE(rc::check([] {
        const auto slots = *rc::gen::container<std::vector<int>>(rc::gen::inRange(2, 9));
        const std::string end = *rc::gen::element<std::string>("\n", "\r\n", " \n\n", "\t# a note\n");
        std::string open_mpi;
        std::string lsf;
        std::string grid_engine;
        std::string rankfile;
        int rank = 0;
        for (std::size_t host = 0; host < slots.size(); ++host) {
            open_mpi += fmt::format("n{} slots={}\n", host, slots[host]);
            grid_engine += fmt::format("n{0} {1} all.q@n{0} UNDEFINED{2}", host, slots[host], end);
            for (int slot = 0; slot < slots[host]; ++slot) {
                lsf += fmt::format("n{}{}", host, end);
                rankfile.insert(0, fmt::format("rank {}=n{} slot={}{}", rank++, host, slot, end));
            }
        }
        RC_ASSERT(normalised(lsf) == open_mpi);
        RC_ASSERT(normalised(grid_engine) == open_mpi);
        RC_ASSERT(normalised(rankfile) == open_mpi);
    }));
}

}  // namespace
}  // namespace rollcall
