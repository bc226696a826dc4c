#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "store/results_reader.hpp"

// What the row logs beside a results file hold. Nothing here writes, so it serves any reader.

namespace rollcall {

/// A file's runs, and those that wait in its row logs: of jobs that seem dead, or that have reached their verdict.
/// Without the logs, a file whose last job was killed would look as if all had gone well. A waiting run is numbered
/// after the last stored run that started no later. Throws UsageError on a bad file, and on a missing one unless a run
/// waits.
class ResultsWithLogs {
public:
    /// `elsewhere` are more runs that wait to be stored in `file`.
    explicit ResultsWithLogs(std::filesystem::path file, std::vector<RunRecord> elsewhere = {});

    const std::filesystem::path& file() const { return file_; }
    std::size_t size() const { return locations_.size(); }
    const Run& run(std::size_t number) const;
    std::vector<Fact> facts(std::size_t number);
    std::vector<Fact> run_wide_facts(std::size_t number);
    /// A run that is stored condensed is read from its own file, unless that was deleted.
    RunRecord record(std::size_t number, Timings timings);
    RunRecord condensed_record(std::size_t number);

private:
    struct Location {
        bool is_stored = true;
        std::size_t number = 0;  ///< in `stored_` or `waiting_`
    };

    void add_waiting(RunRecord record, bool is_partial);

    std::filesystem::path file_;
    std::optional<ResultsReader> stored_;
    std::vector<RunRecord> waiting_;
    std::vector<Location> locations_;
};

/// The row logs whose runs a `ResultsWithLogs` lacks, except those of jobs that are seen to be running on this host.
struct SkippedLogs {
    std::set<std::string> hosts;       ///< of jobs that cannot be seen from here, and wrote within the last minute
    std::set<std::string> unreadable;  ///< the names of logs that are another user's, or of a later version
};
SkippedLogs skipped_logs(const std::filesystem::path& file);

bool has_row_logs(const std::filesystem::path& file);

}  // namespace rollcall
