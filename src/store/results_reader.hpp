#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

namespace store {
struct RunEntry;
}

/// Times by rank and by iteration, and the GPUs' telemetry, are most of a large run, and many readers need neither.
enum class Timings { skip, read_without_telemetry, read };

/// A results file as it was when opened. Runs are numbered in the order that they were stored, and are read fastest in
/// that order. Throws UsageError on a bad file.
class ResultsReader {
public:
    explicit ResultsReader(std::filesystem::path file);
    ~ResultsReader();
    ResultsReader(const ResultsReader&) = delete;
    ResultsReader& operator=(const ResultsReader&) = delete;

    const std::filesystem::path& file() const { return file_; }
    std::size_t size() const;
    const Run& run(std::size_t number) const;
    const store::RunEntry& entry(std::size_t number) const;
    std::vector<Fact> facts(std::size_t number);
    /// Those without a host.
    std::vector<Fact> run_wide_facts(std::size_t number);
    /// As it is stored, so it may be condensed.
    RunRecord record(std::size_t number, Timings timings);
    /// The same as `condensed(record(...))`, but it does not read what that would drop.
    RunRecord condensed_record(std::size_t number);

private:
    struct Tables;

    std::filesystem::path file_;
    std::unique_ptr<Tables> tables_;  ///< null for an empty file
};

/// Passes to `take`, one at a time and in order, the runs of a `ResultsWithLogs` that `is_wanted` accepts. It sees a
/// run's facts, but not yet its ranks, rows or findings. Throws UsageError on a bad file.
void read_runs(const std::filesystem::path& file, const std::function<bool(const RunRecord&)>& is_wanted,
               Timings timings, const std::function<void(RunRecord)>& take);

}  // namespace rollcall
