#include "store/unstored.hpp"

#include <algorithm>

#include "core/condensed.hpp"
#include "core/errors.hpp"
#include "store/append.hpp"
#include "store/destination.hpp"
#include "store/owner.hpp"
#include "store/row_log.hpp"
#include "store/whole_runs.hpp"

namespace rollcall {
namespace {

std::vector<store::Sibling> row_logs_of(const std::filesystem::path& file) {
    try {
        return store::siblings_of(store::follow_links(file), store::log_kind);
    } catch (const Failure&) {
        return {};  // opening the file will give the cause
    }
}

struct LogSurvey {
    std::vector<store::DeadLog> waiting;
    SkippedLogs skipped;
};

LogSurvey survey_logs(const std::filesystem::path& file) {
    using store::ProcessState;
    LogSurvey survey;
    for (const auto& [path, owner] : row_logs_of(file)) {
        const ProcessState process_state = store::state_of(owner);
        const bool seems_dead = process_state == ProcessState::dead ||
                                (process_state == ProcessState::unknown && store::seems_abandoned(path));
        auto log = store::read_log(path);
        if (!log) {
            // One that has gone was stored meanwhile.
            if (process_state != ProcessState::alive && store::status_of(path))
                survey.skipped.unreadable.insert(path.filename());
        } else if (seems_dead || log->is_handed_over || !log->partial) {
            if (log->record) survey.waiting.push_back(std::move(*log));
        } else if (process_state == ProcessState::unknown) {
            survey.skipped.hosts.insert(owner.host);
        }
    }
    store::sort_logs(survey.waiting);
    return survey;
}

}  // namespace

ResultsWithLogs::ResultsWithLogs(std::filesystem::path file, std::vector<RunRecord> elsewhere)
    : file_(std::move(file)) {
    // The logs are read first, so that a run which is being stored is in one or the other.
    std::vector<store::DeadLog> logs = survey_logs(file_).waiting;
    if (store::status_of(file_) || (logs.empty() && elsewhere.empty())) {
        const std::size_t runs = stored_.emplace(file_).size();
        for (std::size_t number = 0; number < runs; ++number) locations_.push_back({true, number});
    }
    for (store::DeadLog& log : logs) add_waiting(std::move(*log.record), log.partial);
    for (RunRecord& record : elsewhere) add_waiting(std::move(record), true);
}

void ResultsWithLogs::add_waiting(RunRecord record, bool is_partial) {
    for (std::size_t number = 0; number < size(); ++number) {
        if (run(number).run_id != record.run.run_id) continue;
        const Location same = locations_[number];
        if (!same.is_stored || !store::supersedes({&record, is_partial}, stored_->entry(same.number))) return;
        locations_.erase(locations_.begin() + static_cast<std::ptrdiff_t>(number));
        break;
    }
    std::size_t earlier = size();
    while (earlier > 0 && run(earlier - 1).started > record.run.started) --earlier;
    locations_.insert(locations_.begin() + static_cast<std::ptrdiff_t>(earlier), {false, waiting_.size()});
    waiting_.push_back(std::move(record));
}

const Run& ResultsWithLogs::run(std::size_t number) const {
    const Location location = locations_[number];
    return location.is_stored ? stored_->run(location.number) : waiting_[location.number].run;
}

std::vector<Fact> ResultsWithLogs::facts(std::size_t number) {
    const Location location = locations_[number];
    return location.is_stored ? stored_->facts(location.number) : waiting_[location.number].facts;
}

RunRecord ResultsWithLogs::record(std::size_t number, Timings timings) {
    const Location location = locations_[number];
    return store::with_whole_run(
        file_, location.is_stored ? stored_->record(location.number, timings) : waiting_[location.number], timings);
}

RunRecord ResultsWithLogs::condensed_record(std::size_t number) {
    const Location location = locations_[number];
    return location.is_stored ? stored_->condensed_record(location.number) : condensed(waiting_[location.number]);
}

std::vector<Fact> ResultsWithLogs::run_wide_facts(std::size_t number) {
    const Location location = locations_[number];
    return location.is_stored ? stored_->run_wide_facts(location.number) : condensed(waiting_[location.number]).facts;
}

SkippedLogs skipped_logs(const std::filesystem::path& file) { return survey_logs(file).skipped; }

bool has_row_logs(const std::filesystem::path& file) { return !row_logs_of(file).empty(); }

}  // namespace rollcall
