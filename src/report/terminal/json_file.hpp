#pragma once

#include <chrono>

#include "report/terminal/json.hpp"
#include "system/atomic_file.hpp"

namespace rollcall {

/// The file of `-J`. It is rewritten during the run, so that a killed run still leaves valid JSON. Throws Failure.
class JsonFile {
public:
    /// Throws UsageError unless a new file can be made beside `wanted`. Changes nothing.
    static void require_possible(const std::filesystem::path& wanted);

    JsonFile(const std::filesystem::path& wanted, JsonContext context) : file_(wanted), context_(std::move(context)) {}

    const std::filesystem::path& path() const { return file_.path(); }

    void write(const RunRecord& record);
    /// Skips the write if needed, so that writing takes at most about 2% of the run's time.
    void write_if_due(const RunRecord& record);

private:
    NewFile file_;
    JsonContext context_;
    std::chrono::steady_clock::time_point due_;
};

}  // namespace rollcall
