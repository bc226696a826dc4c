#include "collectives/traffic.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TrafficMatrix matrix_in(std::string_view text, double scale = 1) {
    const testing::Scratch scratch;
    return read_traffic_matrix(scratch.write("m", text), scale);
}

TEST(TrafficMatrixFile, ReadsTheSameHoweverItWasSaved) {
    for (const char* text :
         {"16 32\n0 1600\n", "16\t32\n0\t1.6e3", "16,32\r\n0,1600\r\n", "16, 32,\r0 , 1600,\r,,\r",
          "\xef\xbb\xbf# to: a b\n\n 16  47.9 # from a\n0 +0x640\n\n", "\"16\",\"32\"\n\"0\",\"1600\"\n"}) {
        EXPECT_EQ(matrix_in(text), (TrafficMatrix{{16, 32}, {0, 1600}})) << text;
    }
}

TEST(TrafficMatrixFile, IsScaledBeforeItIsRounded) { EXPECT_EQ(matrix_in("10", 3.5), (TrafficMatrix{{32}})); }

TEST(TrafficMatrixFile, IsRefusedWithItsLine) {
    const std::pair<std::string, const char*> cases[] = {
        {"# c\r\n1 2\r\n\r\n3\r\n", "line 4: it has 1 value, but the first row has 2"},
        {"1,,2\n3,4\n", "line 1: value 2 is empty"},
        {"1 2\n3 -4\n", "line 2: '-4' is not"},
        {"1,5;2,5", "line 1: it has ';'"},
        {"nan", "line 1: 'nan' is not"},
        {"1K", "line 1: '1K' is not"},
        {"inf", "is over"},
        {"1 2 3\n4 5 6\n", "2 rows of 3 values, and must be square"},
        {std::string((4 << 20) + 1, '1'), "a line of more than 4 MiB"},
        {"# nothing\n", "no numbers"},
        {std::string("\xff\xfe\x31\0", 4), "not plain text"}};
    for (const auto& each : cases) {
        EXPECT_THAT([&] { matrix_in(each.first); }, ThrowsMessage<UsageError>(HasSubstr(each.second)));
    }
    EXPECT_THAT([] { read_traffic_matrix("/absent", 1); }, ThrowsMessage<UsageError>(HasSubstr("No such file")));
}

TEST(Spread, BlendsEqualSharesWithSharesByDistance) {
    const auto from_rank_3 = [](double spread) {
        const Traffic traffic{spread};
        return std::vector{traffic.bytes(3, 3, 4, 1920), traffic.bytes(3, 0, 4, 1920), traffic.bytes(3, 1, 4, 1920),
                           traffic.bytes(3, 2, 4, 1920)};
    };
    EXPECT_THAT(from_rank_3(0), ::testing::ElementsAre(480, 480, 480, 480));
    EXPECT_THAT(from_rank_3(0.5), ::testing::ElementsAre(240, 400, 560, 720));
    EXPECT_THAT(from_rank_3(1), ::testing::ElementsAre(0, 320, 640, 960));
}

}  // namespace
}  // namespace rollcall
