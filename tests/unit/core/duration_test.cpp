#include "core/duration.hpp"

#include <gtest/gtest.h>

#include "core/errors.hpp"

namespace rollcall {
namespace {

TEST(Duration, IsReadInAnyCommonSpelling) {
    for (const char* text : {"5400", "5400s", "90m", "90 min", "1.5H", "1h30m", "1h 29m 60s", "01:30:00", "0.0625d"}) {
        EXPECT_EQ(parse_duration_s(text), 5400) << text;
    }
    EXPECT_EQ(format_duration(28743.2), "7:59:03");
}

TEST(Duration, ThatIsAmbiguousEmptyOrEndlessIsRefused) {
    for (const char* text : {"", "0", "-1h", "1:30", "h", "1h30", "30m1h", "5ms", "inf", "nan", "400d", "1.2.3s"}) {
        EXPECT_THROW(parse_duration_s(text), UsageError) << text;
    }
}

}  // namespace
}  // namespace rollcall
