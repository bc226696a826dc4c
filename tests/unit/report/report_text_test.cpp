#include <gmock/gmock.h>

#include <cmath>

#include "report/model/escape.hpp"
#include "report/model/wording.hpp"
#include "report/page/axis.hpp"
#include "support/scratch.hpp"
#include "system/atomic_file.hpp"

namespace rollcall::reports {
namespace {

TEST(Escape, KeepsValidCharactersAndWritesOtherBytesInHex) {
    EXPECT_EQ(printable("é µ 节点 😀"), "é µ 节点 😀");
    EXPECT_EQ(valid_utf8("a\n\xff\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82"),
              "a\n\\xff\\xc0\\x80 \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80 \\xe2\\x82");
    EXPECT_EQ(printable("\n\x1b\xc2\x9b\xe2\x80\xa8\xef\xbf\xbf"), R"(\x0a\x1b\xc2\x9b\xe2\x80\xa8\xef\xbf\xbf)");
}

TEST(Escape, EscapesAllMarkdownSyntax) {
    EXPECT_EQ(markdown_text("NCCL_DEBUG is 2.5 (x-1)"), "NCCL_DEBUG is 2.5 (x-1)");
    EXPECT_EQ(markdown_text("a|b <i> ![x](y) *c* _d_ `e` &lt; \\"),
              R"(a\|b \<i\> !\[x\](y) \*c\* \_d\_ \`e\` \&lt; \\)");
    EXPECT_EQ(markdown_text("http://a www.b c@d"), R"(http\://a www\.b c\@d)");
    EXPECT_EQ(markdown_text("- a\n# b"), R"(\- a\\x0a\# b)");
    EXPECT_EQ(markdown_text("1. a"), R"(1\. a)");
}

TEST(Escape, StopsASpreadsheetFromReadingACellAsAFormula) {
    EXPECT_EQ(csv_text("a-b=c"), "a-b=c");
    EXPECT_EQ(csv_text("=1+1"), "'=1+1");
    EXPECT_EQ(csv_text(" @a"), " '@a");
    EXPECT_EQ(csv_text("\t-1"), "\\x09-1");
    EXPECT_EQ(csv_text("a;+b,\"c\""), "\"a;'+b,\"\"c\"\"\"");
}

TEST(Wording, GivesFiguresWithTheirUnits) {
    EXPECT_EQ(figure_text(12'345.6), "12,346");
    EXPECT_EQ(rate_text(481.234), "481.2 GB/s");
    EXPECT_EQ(time_text(3210), "3.21 ms");
    EXPECT_EQ(time_text(NAN), "–");
    EXPECT_EQ(change_text(1, 0), "–");
}

TEST(Axis, CoversItsValuesWithAFewTicks) {
    for (const Scale scale : {Scale::bytes, Scale::count, Scale::percent, Scale::rate, Scale::time, Scale::log_time}) {
        for (const double least : {1.0, 8.0, 1000.0, 3e7}) {
            for (const double ratio : {1.0, 1.5, 2.0, 40.0, 1e3, 1e7}) {
                const Axis axis = axis_for(scale, least, least * ratio);
                SCOPED_TRACE(::testing::Message() << static_cast<int>(scale) << " " << least << " " << ratio);
                EXPECT_GE(axis.fraction_of(least), 0);
                EXPECT_LE(axis.fraction_of(least * ratio), 1 + 1e-9);
                EXPECT_THAT(axis.ticks.size(), ::testing::AllOf(::testing::Ge(1), ::testing::Le(8)));
            }
        }
    }
}

TEST(AtomicFile, ChangesNothingUntilItIsPublished) {
    const testing::Scratch scratch;
    const auto file = scratch.write("out", "old");
    AtomicFile(file).write("half");
    EXPECT_EQ(scratch.read("out"), "old");
    EXPECT_THAT(scratch.names(), ::testing::ElementsAre("out"));

    AtomicFile draft(file);
    draft.write("new");
    draft.publish();
    EXPECT_EQ(scratch.read("out"), "new");
}

}  // namespace
}  // namespace rollcall::reports
