#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

// From the records of the gate's tests to its exit code and its line.

namespace rollcall::gate {

/// The values are the exit codes.
enum class Status { healthy = 0, faulty = 1, usage = 2, unknown = 3 };

struct Answer {
    Status status = Status::unknown;
    std::string line;  ///< printable ASCII, and at most `max_line_length` characters

    bool operator==(const Answer&) const = default;
};

/// node-problem-detector cuts a longer line.
constexpr std::size_t max_line_length = 80;

constexpr const char* stopped_by_signal = "a signal stopped the gate";

Answer make_answer(Status status, std::string_view text);

/// Cuts the line if `remark` would not fit otherwise.
Answer with_remark(Answer answer, std::string_view remark);

struct GateRuns {
    std::vector<RunRecord> records;  ///< in order: the preflight, the load test, and the speed test
    std::string interruption;        ///< why the last test that was started gave no verdict of its own
};

/// An `interruption`.
std::string time_ran_out(const GateRuns& runs);

/// Whether the load test's only faults are of speed. Another process that began to use the GPU has the same effect, so
/// such a fault counts only if a second test finds it too.
bool needs_speed_test(const GateRuns& runs);

/// The records, in which a fault of speed that only one test found is INCOMPLETE.
std::vector<RunRecord> confirmed_records(const GateRuns& runs);

Answer decide(const GateRuns& runs);

}  // namespace rollcall::gate
