#include "store/row_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <tuple>

#include "core/blamed_parts.hpp"
#include "core/errors.hpp"
#include "core/gpu_events.hpp"
#include "core/matrix_plan.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "store/log_format.hpp"
#include "store/owner.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

// Avoids reading the whole log of every job that is running.
bool seems_handed_over(const fs::path& log) {
    const auto status = status_of(log);
    if (!status || !S_ISREG(status->st_mode)) return false;
    const std::string handed_over = handover_entry();
    std::string tail(handed_over.size(), '\0');
    std::ifstream(log, std::ios::binary).seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
    return tail == handed_over;
}

std::int64_t progress_of(const RunRecord& record) {
    std::int64_t progress = std::ssize(record.rows) + std::ssize(record.experiments) + std::ssize(record.replay_rows) +
                            std::ssize(record.tuning_rows);
    for (const BurnRow& row : record.burn_rows) progress += 1 + row.operations;
    return progress;
}

void mark_ended_early(RunRecord& record) {
    // A check logs the record that is true if it is killed.
    if (record.run.test == matrix_test && record.run.verdict >= Verdict::incomplete && !record.findings.empty()) return;
    judge_gpu_events(record);
    identify_blamed_parts(record);
    const std::string finished = record.experiments.empty() ? count_of(count_measured_rows(record), "row")
                                                            : count_of(record.experiments.size(), "experiment");
    record.findings.push_back(
        {.kind = Verdict::incomplete,
         .text =
             fmt::format("the job ended early, without a verdict, perhaps because it was killed. Run the test again. "
                         "The {} that it had finished came from its row log",
                         finished)});
    record.run.verdict = verdict_of(record.findings);
    record.run.finished.clear();
    if (!record.rows.empty()) record.run.calls = {};
    for (const Row& row : record.rows) record.run.calls += row.calls;
}

}  // namespace

RowLog::RowLog(const fs::path& file, const RunRecord& so_far)
    : file_(file), path_(sibling_of(file, log_kind, new_owner())), heartbeat_(path_) {
    try {
        add(start_entry(so_far));
    } catch (const Failure&) {
        remove();
        throw;
    }
}

RowLog::~RowLog() { hand_over(); }

void RowLog::open() {
    written_ = 0;
    descriptor_.emplace(path_, O_WRONLY | O_CREAT | O_NOFOLLOW);
    share(path_);
}

// Those who share the results file must be able to recover the log, and nobody else to read it.
void RowLog::share(const fs::path& log) const {
    if (const auto file = status_of(file_)) share_like(log, *file, (file->st_mode & 0666) | S_IRUSR | S_IWUSR);
}

void RowLog::rewrite() {
    // The copy is named as a log, so that whoever recovers the run also removes a copy that a kill left behind.
    const fs::path copy = sibling_of(file_, log_kind, new_owner());
    try {
        const Descriptor written(copy, O_WRONLY | O_CREAT | O_EXCL);
        share(copy);
        written.write_at(0, entries_);
        written.sync();
        if (std::rename(copy.c_str(), path_.c_str()) != 0) fail_to("replace", path_);
    } catch (const Failure&) {
        unlink(copy.c_str());
        throw;
    }
    is_outdated_ = false;
    descriptor_.reset();
    open();
    written_ = entries_.size();
}

void RowLog::replace_snapshot(const std::string& entry) {
    entries_.erase(snapshot_offset_, snapshot_bytes_);
    snapshot_offset_ = entries_.size();
    snapshot_bytes_ = entry.size();
    is_outdated_ = true;
    add(entry);
}

void RowLog::add(const std::string& entry) {
    entries_ += entry;
    is_closed_ = false;
    if (is_outdated_) {
        rewrite();
        return;
    }
    if (!status_of(path_)) descriptor_.reset();
    if (!descriptor_) open();
    try {
        descriptor_->write_at(written_, std::string_view(entries_).substr(written_));
    } catch (const Failure&) {
        descriptor_.reset();  // on NFS it may have gone stale
        throw;
    }
    written_ = entries_.size();
}

bool RowLog::try_add_and_sync(const std::string& entry) {
    try {
        add(entry);
        descriptor_->sync();
        return true;
    } catch (const Failure&) {
        return false;
    }
}

void RowLog::hand_over() {
    if (!is_closed_) is_closed_ = try_add_and_sync(handover_entry());
}

void RowLog::remove() {
    descriptor_.reset();
    unlink(path_.c_str());
    is_closed_ = true;
}

std::optional<DeadLog> read_log(const fs::path& path) {
    const auto content = content_of(path);
    if (!content) return std::nullopt;
    LogContents state = decode_log(*content);
    if (!state.understood) return std::nullopt;
    if (state.record && !state.whole) mark_ended_early(*state.record);
    return DeadLog{path, content->size(), std::move(state.record), !state.whole, state.handed_over};
}

void sort_logs(std::vector<DeadLog>& logs) {
    std::ranges::sort(logs, {}, [](const DeadLog& log) {
        // A run has two logs when another process took over from the one that died.
        return std::tuple(log.record ? log.record->run.run_id : "", log.partial,
                          log.record ? -progress_of(*log.record) : 0, -static_cast<std::int64_t>(log.bytes));
    });
}

std::vector<DeadLog> dead_logs(const fs::path& file, FileTime now, RemoteJobs remote) {
    std::vector<DeadLog> logs;
    for (const auto& [path, owner] : siblings_of(file, log_kind)) {
        const ProcessState process_state = state_of(owner);
        const bool dead = process_state == ProcessState::dead ||
                          (process_state == ProcessState::unknown &&
                           (remote == RemoteJobs::all || time_since_touched(path, now) > log_stale_after));
        const bool takes_verdict = process_state == ProcessState::unknown && remote == RemoteJobs::with_verdict;
        if (!dead && !takes_verdict && !seems_handed_over(path)) continue;
        auto log = read_log(path);
        if (log && (dead || log->is_handed_over || (takes_verdict && !log->partial))) logs.push_back(std::move(*log));
    }
    sort_logs(logs);
    return logs;
}

void remove_if_unchanged(const DeadLog& log) {
    const auto status = fresh_status_of(log.path);
    if (status && static_cast<std::uint64_t>(status->st_size) == log.bytes) unlink(log.path.c_str());
}

}  // namespace rollcall::store
