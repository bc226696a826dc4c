#pragma once

#include <filesystem>
#include <vector>

#include "core/records.hpp"
#include "store/run_writer.hpp"

namespace rollcall {

/// A check of more hosts stores its stages condensed. Whole, they would add gigabytes a year to the results file.
constexpr int max_hosts_stored_whole = 16;

/// Stores a check and its stages in a results file that other runs share. Every append may copy that file, so there is
/// only one, at the end. Until then they wait in row logs, which readers see and which survive a kill.
class CheckWriter {
public:
    /// `check.run.hosts` decides whether the stages are condensed. Throws Failure.
    CheckWriter(const std::filesystem::path& file, const RunRecord& check);

    /// Logs the check's record as it should be stored if the process is killed.
    void checkpoint(const RunRecord& check);

    /// `stage` is finished, and has its link to the check.
    void add_stage(RunRecord stage);

    /// Appends the stages and the check's last record. Throws Failure, and then leaves them to the next run.
    void publish(const RunRecord& check);

    /// The folder with the whole runs, `FILE.runs`. Empty unless a stage was condensed.
    const std::filesystem::path& whole_runs() const { return whole_runs_; }

private:
    RunRecord move_out_of_file(RunRecord stage);

    RunWriter writer_;
    std::filesystem::path file_;
    bool condenses_;
    std::vector<RunRecord> stages_;
    std::filesystem::path whole_runs_;
};

}  // namespace rollcall
