#include "nccl_log/nccl_debug.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace rollcall {
namespace {

const std::string version_entry = "oak:7:7 [0] NCCL INFO NCCL version 2.27.5+cuda12.9\n";
const std::string init_entry = "oak:7:8 [0] NCCL INFO Using network IB\n";
const std::string net_entry = "oak:7:8 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0\n";
const std::string call_entry = "oak:7:7 [0] NCCL INFO AllReduce: opCount 0\n";
const std::string warning_entry = "\noak:7:9 [0] a.cc:1 NCCL WARN It failed.\nTry this.\n";
const std::string all_entries = version_entry + init_entry + net_entry + warning_entry + call_entry;

std::string share_for(const Environment& settings, const std::string& log = all_entries) {
    NcclDebug asked(settings);
    std::istringstream lines(log);
    std::string share;
    for (std::string line; std::getline(lines, line);) share += asked.output_for_user(line);
    return share;
}

TEST(NcclDebug, EachLevelGetsWhatNcclWouldHaveWritten) {
    const std::string version = "NCCL version 2.27.5+cuda12.9\n";
    EXPECT_EQ(share_for({}), "");
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "loud"}}), "");
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "VERSION"}}), version);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "warn"}}), version + warning_entry);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}}), all_entries);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "WARN"}, {"NCCL_WARN_ENABLE_DEBUG_INFO", "1"}}),
              version + warning_entry + call_entry);
}

TEST(NcclDebug, ANoticeIsForLevelsAboveWarn) {
    const std::string notice = "\n[2026-01-01 00:00:00] oak:7:9 [0] a.cc:2 (f) NCCL ATTN It is odd.\nVery.\n";
    const std::string log = init_entry + warning_entry + notice + call_entry;
    EXPECT_EQ(share_for({}, log), "");
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "WARN"}}, log), warning_entry);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "ATTN"}}, log), warning_entry + notice);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}}, log), log);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "ATTN"}, {"NCCL_WARN_ENABLE_DEBUG_INFO", "1"}},
                        notice + init_entry + warning_entry + call_entry),
              notice + warning_entry + call_entry);
    EXPECT_EQ(share_for({{"NCCL_DEBUG_LEVELS", "attn, warn"}}, log), warning_entry + notice);
}

TEST(NcclDebug, AListOfLevelsAddsToTheLevel) {
    const auto level = [](const char* list) {
        const NcclDebug asked({{"NCCL_DEBUG", "WARN"}, {"NCCL_DEBUG_LEVELS", list}});
        EXPECT_EQ(asked.capture_settings("ours").at("NCCL_DEBUG"), "INFO");
        return asked.level();
    };
    EXPECT_EQ(level("VERSION"), NcclLevel::warn);
    EXPECT_EQ(level("INFO,ATTN"), NcclLevel::info);
    EXPECT_EQ(level("ALL"), NcclLevel::trace);
    EXPECT_EQ(level("^INFO"), NcclLevel::trace);
}

TEST(NcclDebug, AWarningIsPassedOnEvenIfItsWriterCannotBeRead) {
    const std::string odd = "\n(none):7:9 [-1] a.cc:1 NCCL WARN It failed.\n";
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "WARN"}}, odd + "(none):7:9 [-1] NCCL INFO a.cc:2 -> 3\n"), odd);
}

TEST(NcclDebug, InitLinesAreNotPassedOnUnlessTheUserAskedForThem) {
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_SUBSYS", "COLL"}}),
              version_entry + warning_entry + call_entry);
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_SUBSYS", "^init"}}),
              version_entry + net_entry + warning_entry + call_entry);
}

TEST(NcclDebug, AnOldNcclsVersionIsNotPrintedTwice) {
    const std::string old = "oak:7:7 [0] NCCL INFO NCCL version 2.21.5+cuda12.4\n";
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "WARN"}, {"NCCL_DEBUG_FILE", "log"}}, old), "");
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}}, old), "");
    EXPECT_EQ(share_for({{"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_FILE", "log"}}, old), old);
}

TEST(NcclDebug, OnlyInitIsEverAdded) {
    const auto changes = [](const char* level, const char* subsystems) {
        Environment settings =
            NcclDebug({{"NCCL_DEBUG", level}, {"NCCL_DEBUG_SUBSYS", subsystems}}).capture_settings("ours");
        EXPECT_EQ(settings["NCCL_DEBUG_FILE"], "ours");
        return settings["NCCL_DEBUG"] + '|' + settings["NCCL_DEBUG_SUBSYS"];
    };
    EXPECT_EQ(changes("WARN", "ALL"), "INFO|INIT");
    EXPECT_EQ(changes("TRACE", "net,init"), "TRACE|net,init");
    EXPECT_EQ(changes("INFO", "^COLL"), "INFO|^COLL");
    EXPECT_EQ(changes("INFO", "GRAPH"), "INFO|GRAPH,INIT");
    EXPECT_EQ(changes("INFO", "^INIT,COLL"), "INFO|^COLL");
    EXPECT_EQ(changes("INFO", "^INIT"), "INFO|ALL");
    EXPECT_EQ(changes("INFO", "^ALL"), "INFO|INIT");
}

TEST(NcclDebug, TheFileIsNamedAsNcclNamesIt) {
    const auto file = [](const char* level) {
        return NcclDebug({{"NCCL_DEBUG", level}, {"NCCL_DEBUG_FILE", "/x/%h.%p.%%h.%q%"}}).file("oak.example.org", 7);
    };
    EXPECT_EQ(file("WARN"), "/x/oak.7.%h.%q%");
    EXPECT_EQ(file("VERSION"), "");
}

}  // namespace
}  // namespace rollcall
