#pragma once

#include <string>

#include "job_logs/messages/job_messages.hpp"

namespace rollcall::job_logs {

constexpr std::size_t largest_ras_json_bytes = std::size_t{128} << 20;
constexpr int deepest_ras_json = 16;

/// Reads the JSON of `ncclras -f json`, which may stand among other lines. A report that is cut off, damaged or past a
/// limit sets `JobMessages::has_cut_ras_report`.
class RasJsonReader {
public:
    explicit RasJsonReader(JobMessages& messages) : messages_(messages) {}

    void take(std::string_view line);
    /// Call it after the last line.
    void finish();

private:
    JobMessages& messages_;
    bool follows_brace_ = false;
    std::string text_;
    int depth_ = 0;
};

}  // namespace rollcall::job_logs
