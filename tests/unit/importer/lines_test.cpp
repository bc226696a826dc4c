#include "system/lines.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "core/errors.hpp"
#include "core/utc_time.hpp"
#include "importer/log_time.hpp"
#include "importer/prefix.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<std::string> lines_in(std::istream&& bytes) {
    LineReader reader(bytes);
    std::vector<std::string> lines;
    while (const auto line = reader.next()) lines.emplace_back(*line);
    return lines;
}

std::vector<std::string> lines_in(const std::string& bytes) { return lines_in(std::istringstream(bytes)); }

TEST(Lines, EndInAnyWayOrNone) { EXPECT_THAT(lines_in("a\r\nb\rc\n\nd"), ElementsAre("a", "b", "c", "", "d")); }

TEST(Lines, LoseByteOrderMarksEvenWhereFilesWereJoined) {
    EXPECT_THAT(lines_in("\xEF\xBB\xBFx\n\xEF\xBB\xBFy\n"), ElementsAre("x", "y"));
}

TEST(Lines, ComeFromUtf16OfEitherOrder) {
    EXPECT_THAT(lines_in("\xFF\xFEx\0\xE9\0\r\0\n\0\x3D\xD8\x00\xDE"s), ElementsAre("xé", "😀"));
    EXPECT_THAT(lines_in("\xFE\xFF\0x\0\xE9\0\n\0y"s), ElementsAre("xé", "y"));
    EXPECT_THAT(lines_in("x\0\n\0y\0"s), ElementsAre("x", "y"));
}

TEST(Lines, KeepAUtf16CharacterThatSpansTwoBlocksAndSurviveALoneSurrogate) {
    for (std::size_t letters = 8188; letters < 8194; ++letters) {
        std::string bytes = "\xFF\xFE";
        for (std::size_t i = 0; i < letters; ++i) bytes += "a\0"s;
        bytes += "\x3D\xD8\x80\xDE\n\0\x00\xDEy\0\n\0z\0"s;
        EXPECT_THAT(lines_in(bytes), ElementsAre(std::string(letters, 'a') + "🚀", "y", "z"));
    }
}

TEST(Lines, LoseTerminalEscapesAndControls) {
    EXPECT_THAT(lines_in("\x1b[1;31mred\x1b[0m\x1b(B \x1b]0;title\a\tx\b\0y\x1b["s), ElementsAre("red \txy"));
}

TEST(Lines, HavePlainSpacesForNoBreakOnes) {
    EXPECT_THAT(lines_in("\u00A0a\u00A0\u00A0\u00E0"), ElementsAre(" a  \u00E0"));
}

TEST(Lines, MarkAStrayByte) { EXPECT_THAT(lines_in("1\xFFx\xC3\ny"), ElementsAre("1\uFFFDx\uFFFD", "y")); }

TEST(Lines, PastTheLimitAreCountedAndPassedOver) {
    std::istringstream bytes(std::string(longest_line_bytes, 'a') + "\n" + std::string(longest_line_bytes + 1, 'b') +
                             "\n" + std::string(2 * longest_line_bytes, '\0') + "c\n");
    LineReader reader(bytes);
    EXPECT_EQ(reader.next().value_or("").size(), longest_line_bytes);
    EXPECT_EQ(reader.next(), "c");
    EXPECT_EQ(reader.number(), 3);
    EXPECT_EQ(reader.overlong_lines(), 1);
}

TEST(OpenLog, ReadsGzipAndNamesWhatItCannotRead) {
    const testing::Scratch scratch;
    const std::string gzipped = "\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xc8\xe4\x02\0\x7a\x7a\x6f\xed\x03\0\0\0"s;
    const auto read_all = [](const std::filesystem::path& path) { return lines_in(std::move(*open_log(path))); };
    EXPECT_THAT(read_all(scratch.write("a.gz", gzipped)), ElementsAre("hi"));
    EXPECT_THAT([&] { read_all(scratch.write("b.gz", gzipped.substr(0, 17))); },
                ThrowsMessage<UsageError>(HasSubstr("b.gz: its gzip data is cut off")));
    EXPECT_THAT([&] { read_all(scratch / "none"); }, ThrowsMessage<UsageError>(HasSubstr("none: No such file")));
    EXPECT_THAT([&] { read_all(scratch.path()); }, ThrowsMessage<UsageError>(HasSubstr("Is a directory")));
}

TEST(Prefixes, OfEachLauncherComeOff) {
    const BareLine cases[] = {{"[1,12]<stdout>:", "1,12", 12},
                              {"[1,12]<stderr>:", "1,12", 12},
                              {"[prterun-ash-77@1,3]<stdout>:", "prterun-ash-77@1,3", 3},
                              {"[1,3][ash:77]<stdout>:", "1,3", 3},
                              {"Tue Mar  4 05:06:07 2025[1,0]<stdout>:", "1,0", 0, "", "Tue Mar  4 05:06:07 2025"},
                              {"  7: ", "7", 7},
                              {"[5] ", "5", 5},
                              {"[default2]:", "default2", 2},
                              {"ash-1.example: 4: ", "ash-1.example 4", 4, "ash-1.example"},
                              {"[pod/job-1/main] ", "pod/job-1/main"},
                              {"worker-1  | ", "worker-1"},
                              {"2025-03-04T05:06:07.89Z stdout F ", "", -1, "", "2025-03-04T05:06:07.89Z"},
                              {"[2025-03-04 05:06:07] ", "", -1, "", "2025-03-04 05:06:07"},
                              {"Mar 04 05:06:07 ", ""},
                              {"main(), a/b.cu:12, ", ""}};
    for (const BareLine& expected : cases) {
        const std::string line = std::string(expected.text) + "  8  2";
        const BareLine bare = strip_prefixes(line);
        EXPECT_EQ(std::tuple(bare.text, bare.stream, bare.task, bare.host, bare.time),
                  std::tuple("  8  2", expected.stream, expected.task, expected.host, expected.time));
    }
}

TEST(Prefixes, AreNotSeenInTheLogsOwnText) {
    for (const char* line :
         {"ash:7:8 [0] NCCL INFO x: y", "12:34:56:7:8 [0] NCCL INFO", "   8  2  float", "# Note: x"}) {
        EXPECT_EQ(strip_prefixes(line).text, line);
    }
}

TEST(LogTime, HonoursZonesAndRefusesWhatIsNoDate) {
    const auto utc = [](const char* text) { return format_utc(read_log_time(text, true)); };
    EXPECT_EQ(utc("2025-03-04"), "2025-03-04T00:00:00Z");
    EXPECT_EQ(utc("2025-03-04 05:06"), "2025-03-04T05:06:00Z");
    EXPECT_EQ(utc("2025-03-04T00:06:07.5+01:30"), "2025-03-03T22:36:07Z");
    EXPECT_EQ(utc("Tue Mar  4 05:06:07 2025"), "2025-03-04T05:06:07Z");
    for (const char* text : {"", "2025-02-30", "25-03-04", "03/04/2025", "2025-03-04 noon"}) EXPECT_EQ(utc(text), "");
}

}  // namespace
}  // namespace rollcall
