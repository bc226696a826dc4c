#include "store/run_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "store/append.hpp"
#include "store/destination.hpp"
#include "store/lock.hpp"
#include "store/log_format.hpp"
#include "store/owner.hpp"
#include "store/results_file.hpp"
#include "store/row_log.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;
using namespace store;

std::string cannot_store(const fs::path& file, const std::exception& cause) {
    return one_line(fmt::format("cannot store results in {}: {}.", shell_line({file}), cause.what()));
}

/// `own` is empty when there are only logs to store.
std::vector<std::string> publish_under(const Lock& lock, const fs::path& file, const std::vector<NewRun>& own,
                                       RemoteJobs remote) {
    const auto is_own = [&](const std::string& id) {
        return std::ranges::any_of(own, [&](const NewRun& run) { return run.record->run.run_id == id; });
    };
    const std::vector<DeadLog> logs = dead_logs(file, file_system_now(lock.work_dir()), remote);
    std::vector<NewRun> runs;
    for (const auto& log : logs) {
        if (log.record && !is_own(log.record->run.run_id)) runs.push_back({&*log.record, log.partial});
    }
    runs.insert(runs.end(), own.begin(), own.end());

    std::vector<std::string> stored = append_under(lock, file, runs);
    for (const auto& log : logs) remove_if_unchanged(log);
    std::erase_if(stored, is_own);
    return stored;
}

std::vector<std::string> with_lock(const fs::path& file, const auto& publish) {
    constexpr int most_attempts = 3;
    for (int attempt = 1;; ++attempt) {
        const Lock lock(file);
        try {
            return publish(lock);
        } catch (const Failure&) {
            // Another process may have broken the lock while this job was suspended. The append is then repeated.
            if (lock.held() || attempt == most_attempts) throw;
        }
    }
}

std::vector<std::string> lock_and_publish(const fs::path& file, const std::vector<NewRun>& own, RemoteJobs remote) {
    return with_lock(file, [&](const Lock& lock) { return publish_under(lock, file, own, remote); });
}

std::vector<std::string> lock_and_append(const fs::path& file, const std::vector<NewRun>& runs) {
    try {
        const fs::path path = replaceable_path(file);
        return with_lock(path, [&](const Lock& lock) { return append_under(lock, path, runs); });
    } catch (const std::runtime_error& error) {
        throw Failure(cannot_store(file, error));
    }
}

std::vector<KeptLog> kept_logs(const fs::path& file) {
    const FileTime now = file_system_now(file.parent_path() / ".");
    std::vector<KeptLog> kept;
    for (const auto& [path, owner] : siblings_of(file, log_kind)) {
        KeptLog log{path, owner.host, owner.pid, KeptLog::Reason::unreadable,
                    std::chrono::duration_cast<std::chrono::seconds>(time_since_touched(path, now))};
        const ProcessState process_state = state_of(owner);
        if (process_state == ProcessState::alive) log.reason = KeptLog::Reason::running;
        if (process_state == ProcessState::unknown && log.idle_time <= log_stale_after)
            log.reason = KeptLog::Reason::remote;
        kept.push_back(log);
    }
    std::ranges::sort(kept, {}, &KeptLog::path);
    return kept;
}

}  // namespace

Recovered recover_runs(const fs::path& file, bool remote_jobs_are_dead) {
    try {
        const fs::path path = replaceable_path(file);
        if (siblings_of(path, log_kind).empty()) return {};
        return {lock_and_publish(path, {}, remote_jobs_are_dead ? RemoteJobs::all : RemoteJobs::with_verdict),
                kept_logs(path)};
    } catch (const std::runtime_error& error) {
        throw Failure(cannot_store(file, error));
    }
}

std::vector<std::string> store_runs(const fs::path& file, const std::vector<RunRecord>& runs) {
    std::vector<NewRun> whole;
    whole.reserve(runs.size());
    for (const RunRecord& record : runs) whole.push_back({&record});
    return lock_and_append(file, whole);
}

void store_latest(const fs::path& file, const RunRecord& record) {
    lock_and_append(file, {{.record = &record, .partial = record.run.finished.empty(), .replaces = true}});
}

void replace_run(const fs::path& file, const RunRecord& record) {
    lock_and_append(file, {{.record = &record, .replaces = true}});
}

void require_appendable(const fs::path& file) {
    try {
        const fs::path path = replaceable_path(file);
        if (has_content(path)) require_appendable_tables(path);
    } catch (const HeldByWriter& failure) {
        throw FileInUse(cannot_store(file, failure));
    } catch (const Failure& failure) {
        throw UsageError(cannot_store(file, failure));
    }
}

RunWriter::RunWriter(const fs::path& file, const RunRecord& so_far) {
    try {
        file_ = replaceable_path(file);
        log_ = std::make_unique<RowLog>(file_, so_far);
    } catch (const std::runtime_error& error) {
        throw Failure(cannot_store(file, error));
    }
}

RunWriter::~RunWriter() = default;
RunWriter::RunWriter(RunWriter&&) noexcept = default;
RunWriter& RunWriter::operator=(RunWriter&&) noexcept = default;

void RunWriter::log(const std::vector<Row>& rows, const std::vector<Finding>& findings) {
    add(progress_entry(rows, findings));
}

void RunWriter::log_round(const std::vector<ExperimentRow>& round) { add(round_entry(round)); }

void RunWriter::log_period(const std::vector<ReplayRow>& period) { add(period_entry(period)); }

void RunWriter::log_tuning(const std::vector<TuningRow>& rows) { add(tuning_entry(rows)); }

void RunWriter::log_gpu_event(const GpuEvent& event) { add(gpu_event_entry(event)); }

void RunWriter::log_burn(const std::vector<BurnRow>& rows, const std::vector<TelemetrySample>& telemetry) {
    replace_snapshot(burn_entry(rows, telemetry));
}

void RunWriter::log_record(const RunRecord& so_far) { replace_snapshot(start_entry(so_far)); }

void RunWriter::replace_snapshot(const std::string& entry) {
    try {
        log_->replace_snapshot(entry);
    } catch (const Failure& failure) {
        throw Failure(cannot_store(file_, failure));
    }
}

void RunWriter::add(const std::string& entry) {
    try {
        log_->add(entry);
    } catch (const Failure& failure) {
        throw Failure(cannot_store(file_, failure));
    }
}

std::vector<std::string> RunWriter::publish(const RunRecord& whole, std::span<const RunRecord> earlier) {
    std::vector<NewRun> own;
    own.reserve(earlier.size() + 1);
    for (const RunRecord& record : earlier) own.push_back({&record});
    own.push_back({&whole});
    // The record is logged first, so that the verdict survives a kill during the wait for the lock.
    log_->try_add_and_sync(whole_entry(whole));
    try {
        // The path is resolved again, because its links or permissions may have changed during a long run.
        auto recovered = lock_and_publish(replaceable_path(file_), own, RemoteJobs::none);
        log_->remove();
        return recovered;
    } catch (const std::exception& error) {
        log_->hand_over();
        const std::string rows =
            status_of(log_->path())
                ? fmt::format("The logged rows are kept in {}, and the next run on this file will store them.",
                              one_line(log_->path().string()))
                : "The rows could not be kept.";
        throw Failure(fmt::format("{} {}", cannot_store(file_, error), rows));
    }
}

}  // namespace rollcall
