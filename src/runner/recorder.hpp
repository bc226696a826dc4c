#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "core/gpu_events.hpp"
#include "core/output_queue.hpp"
#include "core/stopwatch.hpp"
#include "measure/soak_summariser.hpp"
#include "report/terminal/csv.hpp"
#include "report/terminal/json_file.hpp"
#include "runner/command_line.hpp"
#include "runner/finding_queue.hpp"
#include "store/run_writer.hpp"

namespace rollcall {

/// Holds the run's record. In process 0 it also writes each part as it arrives: to the screen, the row log, and the CSV
/// and JSON files. A standby only keeps a copy, to store if process 0 is lost. Every other process is a follower, which
/// keeps no rows. A file that fails becomes a finding, and the run continues. The watchdog's thread may call `finish`
/// at any moment.
class Recorder {
public:
    enum class Role { process_0, standby, follower };

    /// How long `finish` may take. The store waits up to five minutes for the file's lock.
    static constexpr double extra_store_timeout_s = 360;

    explicit Recorder(const Invocation& invocation);

    void set_role(Role role);
    Role role() const;
    /// Throws UsageError if a file that the user named cannot be used. Changes no file.
    void check_files();

    /// Tells a standby where process 0 would store the run.
    void use_results_file(std::optional<std::filesystem::path> file);

    RunRecord record() const;
    /// Never blocks.
    Verdict verdict_so_far() const { return verdict_so_far_; }
    /// Whether a file is being written. Never blocks.
    bool is_writing() const { return is_writing_; }
    bool has_reader() const { return output_.has_reader(); }
    /// The queue for everything that this process prints during the run.
    const OutputQueue& output() const { return output_; }
    /// Prints a warning on the standard error. It is not stored.
    void warn(std::string_view text) const;
    /// Changes the record, unless it is finished.
    void edit(const std::function<void(RunRecord&)>& change);
    void add_facts(const std::vector<Fact>& facts);
    /// An empty note is left out.
    void add(const std::vector<std::string>& notes, const std::vector<Finding>& findings);

    /// In process 0, starts the row log and prints the header. Notes added later are shown under the verdict.
    void begin();
    /// In a soak, or after very many cycles, the row is stored only as part of the next summary.
    void add_row(const Row& row, const std::vector<Finding>& findings);
    /// In process 0, prints the rows added since the last line, and then `remarks`. It waits if the reader is far
    /// behind.
    void end_line(std::string_view remarks = "");
    /// Stores one summary row for each case that ran since the last summary. In a soak it also prints them.
    void summarise();
    /// Adds the experiments of one round, which process 0 logs and prints. Each standby must be given each round once.
    void add_round(const std::vector<ExperimentRow>& round);
    /// Adds all rows of one period of a replay, which process 0 logs. If it is not the last, or not the first, process
    /// 0 prints a line for it. The table follows in `finish`. Each standby must be given each period once.
    void add_period(const std::vector<ReplayRow>& period, bool is_last);
    /// Adds rows of `--tune`, which process 0 logs. Each standby must be given each row once.
    void add_tuning(const std::vector<TuningRow>& rows);

    /// In process 0, replaces the logged burn rows and telemetry with those of the record.
    void log_burn();
    /// In process 0, prints a line of progress. With `is_temporary`, the next output replaces it on the terminal.
    void print_progress(std::string_view text, bool is_temporary);

    /// Findings in this queue enter the record in `add_queued_findings`, which also prints them, or in `finish`.
    FindingQueue& queued_findings() { return queued_findings_; }
    void add_queued_findings();

    /// Events in this queue enter the record with the next row or round, and are judged in `finish`.
    GpuEventQueue& gpu_events() { return gpu_events_; }

    /// Stores the run and prints its verdict, once, and returns the exit code.
    int finish(const std::vector<Finding>& findings = {}, int signal = 0);

private:
    int add_after_verdict(const std::vector<Finding>& findings);
    void choose_results_file();
    void print_line(std::string_view remarks = "");
    void erase_temporary_line();
    void open_files();
    void log(const std::vector<Row>& rows, std::vector<Finding> findings);
    void take_gpu_events();
    void write_json();
    void append_to_results();
    std::string host_suffix() const;
    void try_to_log(const std::function<void()>& write);
    void try_to_store(const std::function<void()>& store);

    const Program& program_;
    const TestOptions& options_;
    const Environment& environment_;
    mutable std::recursive_mutex mutex_;
    Role role_;
    RunRecord record_;
    std::optional<std::filesystem::path> results_;
    std::optional<RunWriter> writer_;
    std::optional<CsvFile> csv_;
    JsonContext json_context_;
    std::optional<JsonFile> json_;
    SoakSummariser summaries_;
    std::size_t unsummarised_timings_ = 0;
    std::optional<Stopwatch> since_summary_;  ///< set once cycles are stored only as summaries
    std::size_t shown_findings_ = 0;
    bool has_begun_ = false;
    std::vector<Row> unprinted_;
    GpuEventQueue gpu_events_;
    FindingQueue queued_findings_;
    bool has_temporary_line_ = false;
    OutputQueue output_;
    std::atomic<Verdict> verdict_so_far_ = Verdict::pass;
    std::atomic<bool> is_writing_ = false;
    std::optional<int> exit_code_;
};

}  // namespace rollcall
