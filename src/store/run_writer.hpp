#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

namespace store {
class RowLog;
}

/// Throws UsageError, with the path, the cause and the fix, unless a run could be appended to `file`. A file that is
/// missing or empty counts as new. Changes and creates nothing.
void require_appendable(const std::filesystem::path& file);

/// A row log that `recover_runs` did not store.
struct KeptLog {
    enum class Reason { running, remote, unreadable };

    std::filesystem::path path;
    std::string host;
    int pid = 0;
    Reason reason = Reason::running;
    std::chrono::seconds idle_time{};
};

struct Recovered {
    std::vector<std::string> run_ids;
    std::vector<KeptLog> kept;
};

/// Stores the runs in dead jobs' logs, as `RunWriter::publish` does, with no new run. A job that cannot be seen
/// from this host counts as dead at once if it has logged its verdict, or with `remote_jobs_are_dead`. Throws Failure.
Recovered recover_runs(const std::filesystem::path& file, bool remote_jobs_are_dead);

/// Appends whole runs, all or none, except those whose id is in `file` already or earlier in `runs`. Returns the ids
/// that it stored; when there are none, `file` is neither changed nor created. Throws Failure.
std::vector<std::string> store_runs(const std::filesystem::path& file, const std::vector<RunRecord>& runs);

/// Appends a run whose record changes over time, and removes its earlier version, in one step. Throws Failure.
void store_latest(const std::filesystem::path& file, const RunRecord& record);

/// As `store_latest`, for a complete run, even if it has no dates, as an imported one may not.
void replace_run(const std::filesystem::path& file, const RunRecord& record);

/// Writes one run: to a row log while it runs, and to the results file when it is published. If it is never published,
/// the next run on that file stores what it logged. One thread at a time may use it.
class RunWriter {
public:
    /// Starts the row log. Throws Failure.
    RunWriter(const std::filesystem::path& file, const RunRecord& so_far);
    ~RunWriter();
    RunWriter(RunWriter&&) noexcept;
    RunWriter& operator=(RunWriter&&) noexcept;

    /// Once these calls return, what they logged survives SIGKILL. Throws Failure; the next call then writes them along
    /// with its own.
    void log(const std::vector<Row>& rows, const std::vector<Finding>& findings);
    void log_round(const std::vector<ExperimentRow>& round);
    void log_period(const std::vector<ReplayRow>& period);
    void log_tuning(const std::vector<TuningRow>& rows);
    void log_gpu_event(const GpuEvent& event);
    /// Takes all of the run's burn rows and telemetry so far, which replace those of the last call. The log therefore
    /// does not grow with the number of calls. It waits for the disk, because a host may crash under load.
    void log_burn(const std::vector<BurnRow>& rows, const std::vector<TelemetrySample>& telemetry);
    /// Replaces all that was logged.
    void log_record(const RunRecord& so_far);

    /// Appends `earlier`, and then `whole`, the finished record, in place of what was logged. It also appends the runs
    /// in dead jobs' logs, and removes those logs. Returns the ids of the dead jobs' runs that it stored. Throws
    /// Failure, keeping the row log for a later run.
    std::vector<std::string> publish(const RunRecord& whole, std::span<const RunRecord> earlier = {});

private:
    void add(const std::string& entry);
    void replace_snapshot(const std::string& entry);

    std::filesystem::path file_;
    std::unique_ptr<store::RowLog> log_;
};

}  // namespace rollcall
