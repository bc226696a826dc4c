// The part of Recorder that reports on a long run that has no rows to print.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "report/terminal/replay_lines.hpp"
#include "runner/recorder.hpp"

namespace rollcall {

void Recorder::log_burn() {
    edit([&](const RunRecord& record) {
        take_gpu_events();
        if (writer_) try_to_log([&] { writer_->log_burn(record.burn_rows, record.telemetry); });
    });
}

void Recorder::add_period(const std::vector<ReplayRow>& period, bool is_last) {
    edit([&](RunRecord& record) {
        if (role_ == Role::follower || period.empty()) return;
        take_gpu_events();
        record.replay_rows.insert(record.replay_rows.end(), period.begin(), period.end());
        if (writer_) try_to_log([&] { writer_->log_period(period); });
        const auto step = std::ranges::find_if(period, &ReplayRow::is_whole_step);
        if (role_ != Role::process_0 || step == period.end() || (is_last && step->period == 0)) return;
        erase_temporary_line();
        output_.print(fmt::format("# {}\n", replay_period_line(*step)));
    });
}

void Recorder::add_tuning(const std::vector<TuningRow>& rows) {
    edit([&](RunRecord& record) {
        if (role_ == Role::follower) return;
        record.tuning_rows.insert(record.tuning_rows.end(), rows.begin(), rows.end());
        if (writer_) try_to_log([&] { writer_->log_tuning(rows); });
    });
}

void Recorder::print_progress(std::string_view text, bool is_temporary) {
    const std::lock_guard lock(mutex_);
    // A reader that has paused would otherwise get every line later.
    if (role_ != Role::process_0 || exit_code_ || !output_.is_empty()) return;
    output_.print(fmt::format(fmt::runtime(is_temporary ? "\r# {}\x1b[K" : "# {}\n"), one_line(text)));
    has_temporary_line_ = is_temporary;
}

void Recorder::erase_temporary_line() {
    if (std::exchange(has_temporary_line_, false)) output_.print("\r\x1b[K");
}

void Recorder::add_queued_findings() {
    constexpr std::size_t max_shown = 16;
    const std::lock_guard lock(mutex_);
    const std::vector<Finding> findings = queued_findings_.take_all();
    if (findings.empty() || exit_code_) return;
    add({}, findings);
    if (role_ != Role::process_0) return;
    erase_temporary_line();
    for (const Finding& finding : findings) {
        if (shown_findings_++ < max_shown) output_.print(fmt::format("# Seen: {}\n", one_line(redacted(finding.text))));
    }
}

}  // namespace rollcall
