#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "nccl_log/nccl_process.hpp"

namespace rollcall {

/// The test of a run whose collective neither the log nor the user names.
constexpr std::string_view unknown_test = "unknown";

/// What the user knows of a log. None of it changes a run's id.
struct LogContext {
    std::string source;   ///< the log's name
    std::string test;     ///< for runs that name no collective
    std::string started;  ///< for runs that hold no date
    std::map<std::string, std::string> tags;
    std::set<std::string> staging_tests;  ///< the tests whose in-place time includes a copy when Rollcall runs them
};

/// Counts of the lines that were not used.
struct LineCounts {
    std::uint64_t nccl_log = 0;
    std::uint64_t overlong = 0;
    std::uint64_t unknown = 0;
    std::uint64_t first_unknown = 0;  ///< a line's number

    std::uint64_t first_unread_row = 0;  ///< the number of a line that holds a row's figures, but gave no row

    void add_unknown(std::uint64_t number, std::uint64_t lines = 1) {
        if (unknown == 0 || number < first_unknown) first_unknown = number;
        unknown += lines;
    }
    std::uint64_t total() const { return nccl_log + overlong + unknown; }
};

struct TestLog {
    std::vector<RunRecord> runs;
    LineCounts unused;
    std::vector<std::vector<NcclRank>> nccl_ranks;  ///< for each run, what NCCL's log shows of its processes
    /// For each run, a line that shows a row of it, if none of its rows could be read; otherwise 0.
    std::vector<std::uint64_t> lost_rows_at;
};

/// Reads what nccl-tests, rccl-tests or Rollcall printed, or wrote with `-J`. It has no runs if there is no table.
TestLog read_test_log(std::istream& bytes, const LogContext& context);

}  // namespace rollcall
