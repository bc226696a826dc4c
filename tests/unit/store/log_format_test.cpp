#include "store/log_format.hpp"

#include "fixture.hpp"

namespace rollcall::testing {
namespace {

using namespace store;

class LogFormat : public ::testing::Test {
protected:
    const RunRecord whole = sample_run("a", 2);
    const std::string first_row = start_entry(start_of(whole)) + progress_entry({whole.rows[0]}, {});
    const std::string both_rows = first_row + progress_entry({whole.rows[1]}, {});

    static std::vector<Row> rows_in(std::string_view log) { return decode_log(log).record.value().rows; }
};

TEST_F(LogFormat, AnEntryCutAtAnyByteIsDropped) {
    for (std::size_t bytes = first_row.size(); bytes < both_rows.size(); ++bytes) {
        EXPECT_EQ(rows_in(both_rows.substr(0, bytes)), std::vector{whole.rows[0]}) << bytes;
    }
}

TEST_F(LogFormat, AnEntryWithAnyByteChangedIsDropped) {
    for (std::size_t at = first_row.size(); at < both_rows.size(); ++at) {
        std::string log = both_rows;
        log[at] = static_cast<char>(log[at] ^ 0x40);
        EXPECT_EQ(rows_in(log), std::vector{whole.rows[0]}) << at;
    }
}

TEST_F(LogFormat, TheZerosThatACrashCanLeaveAreIgnored) {
    EXPECT_EQ(rows_in(both_rows + std::string(4096, '\0')), whole.rows);
}

TEST_F(LogFormat, AWholeRecordReplacesTheEntriesBeforeIt) {
    const LogContents state = decode_log(first_row + whole_entry(whole));
    EXPECT_TRUE(state.whole);
    EXPECT_EQ(state.record, whole);
}

TEST_F(LogFormat, AValidEntryOfAnUnknownKindIsNotTakenForATornOne) {
    const std::string entry_z("\x01\0\0\0\0\0\0\0\x67\x57\xbc\x59Z", 13);
    EXPECT_FALSE(decode_log(both_rows + entry_z).understood);
}

}  // namespace
}  // namespace rollcall::testing
