#pragma once

#include "collective/command_line.hpp"
#include "report/csv.hpp"
#include "store/run_writer.hpp"

namespace rollcall {

/// Keeps the run's record in the lead process, and passes each part on as it comes: to the screen, the results file
/// and the CSV file. When a file fails, that becomes a finding and the run goes on.
class Recorder {
public:
    /// Throws UsageError when a file that the user named will not do. Changes no file.
    explicit Recorder(const Invocation& invocation);

    const RunRecord& record() const { return record_; }

    // These come before `begin`.
    void describe(BackendKind backend, const std::vector<Task>& tasks, const std::vector<Rank>& ranks);
    void describe(const SizeRange& range);
    void note(const std::vector<std::string>& notes);

    void find(const std::vector<Finding>& findings);

    /// Starts the row log and prints the header.
    void begin();
    /// One line of the table.
    void add(const std::vector<Row>& placements, const std::vector<Finding>& findings);
    /// Stores the run and prints its verdict, which it returns.
    Verdict finish();

private:
    void try_to_store(const std::function<void()>& store);

    RunRecord record_;
    std::optional<std::filesystem::path> results_;
    std::optional<RunWriter> writer_;
    std::optional<CsvFile> csv_;
    bool has_begun_ = false;
};

}  // namespace rollcall
