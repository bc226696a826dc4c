#include "runner/recorder.hpp"

#include <fmt/format.h>

#include <ctime>
#include <utility>

#include "control/addresses.hpp"
#include "core/blamed_parts.hpp"
#include "core/errors.hpp"
#include "core/fact_keys.hpp"
#include "core/programs.hpp"
#include "core/replay_rows.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "report/terminal/nccl_tests_layout.hpp"
#include "report/terminal/table.hpp"
#include "store/default_file.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

// Beyond these counts, cycles are stored as summaries, so that the run fits in memory and can be stored in time.
constexpr std::size_t max_unsummarised_rows = 5'000;
constexpr std::size_t max_unsummarised_timings = 500'000;
constexpr double summary_period_s = 600;

bool same_file(const fs::path& one, const fs::path& other) {
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(one), error);
    return !error && resolved == fs::weakly_canonical(fs::absolute(other), error);
}

void note_time(Finding& finding) {
    if (finding.diagnosis.unix_time_s == 0) finding.diagnosis.unix_time_s = std::time(nullptr);
}

}  // namespace

Recorder::Recorder(const Invocation& invocation)
    : program_(invocation.program),
      options_(invocation.options),
      environment_(invocation.environment),
      role_(invocation.launch.process == 0 ? Role::process_0 : Role::follower),
      results_(options_.results),
      json_context_{redacted_argv(invocation.argv), invocation.environment, std::time(nullptr)} {
    record_.run = {.run_id = new_run_id(),
                   .test = invocation.program.test,
                   .started = utc_now(),
                   .program = invocation.program.name,
                   .version = std::string(version()),
                   .command = shell_line(invocation.argv),
                   .seed = options_.measure.seed,
                   .warmups = options_.measure.warmups,
                   .iterations = options_.measure.iterations,
                   .checks = options_.measure.checks,
                   .average = static_cast<int>(options_.measure.average),
                   .min_busbw = options_.min_busbw,
                   .max_latency_us = options_.max_latency_us,
                   .min_average_busbw = options_.min_average_busbw,
                   .split = describe(options_.split, options_.group_hosts),
                   .method = options_.sweep.method};
    for (const auto& [key, value] : options_.tags) record_.facts.push_back({"", Fact::tag_prefix + key, value});
    add(options_.notes, {});
    if (options_.measure.checks == 0) add({"the data was not verified, because of -c 0."}, {});
}

void Recorder::set_role(Role role) {
    const std::lock_guard lock(mutex_);
    role_ = role;
}

Recorder::Role Recorder::role() const {
    const std::lock_guard lock(mutex_);
    return role_;
}

void Recorder::check_files() {
    const std::lock_guard lock(mutex_);
    if (options_.csv && results_ && same_file(*options_.csv, *results_)) {
        throw UsageError(fmt::format("'{}' is the results file. Give --csv a different file.", options_.csv->string()));
    }
    if (options_.json && ((results_ && same_file(*options_.json, *results_)) ||
                          (options_.csv && same_file(*options_.json, *options_.csv)))) {
        throw UsageError(fmt::format("'{}' is already the file of another output. Give -J a different file.",
                                     options_.json->string()));
    }
    if (options_.json) JsonFile::require_possible(*options_.json);
    if (options_.csv) csv_.emplace(*options_.csv);
    if (results_ && options_.results_were_named) require_appendable(*results_);
}

void Recorder::choose_results_file() {
    if (!results_) return;
    if (options_.results_were_named) {
        try {
            require_appendable(*results_);
        } catch (const FileInUse&) {
            // It may be free by the end. If not, the row log keeps the run.
        }
        return;
    }
    const DefaultFile chosen = choose_default_file(*results_, environment_);
    if (!chosen.warning.empty()) warn(chosen.warning);
    results_ = chosen.path;
}

void Recorder::warn(std::string_view text) const { output_.print_error(fmt::format("warning: {}\n", one_line(text))); }

void Recorder::use_results_file(std::optional<fs::path> file) {
    const std::lock_guard lock(mutex_);
    results_ = std::move(file);
}

RunRecord Recorder::record() const {
    const std::lock_guard lock(mutex_);
    return record_;
}

void Recorder::edit(const std::function<void(RunRecord&)>& change) {
    const std::lock_guard lock(mutex_);
    if (exit_code_) return;
    change(record_);
    for (Finding& finding : record_.findings) note_time(finding);
    verdict_so_far_ = verdict_of(record_.findings);
}

void Recorder::add_facts(const std::vector<Fact>& facts) {
    edit([&](RunRecord& record) { record.facts.insert(record.facts.end(), facts.begin(), facts.end()); });
}

void Recorder::add(const std::vector<std::string>& notes, const std::vector<Finding>& findings) {
    edit([&](RunRecord& record) {
        for (const std::string& text : notes) {
            if (!text.empty()) record.facts.push_back({"", has_begun_ ? closing_note_key : Fact::note_key, text});
        }
        record.findings.insert(record.findings.end(), findings.begin(), findings.end());
        if (!findings.empty()) log({}, findings);
    });
}

void Recorder::begin() {
    const std::lock_guard lock(mutex_);
    if (role_ != Role::process_0 || std::exchange(has_begun_, true)) return;
    redact(record_);
    open_files();
    output_.print(format_header(record_));
}

void Recorder::add_row(const Row& row, const std::vector<Finding>& findings) {
    edit([&](RunRecord& record) {
        record.findings.insert(record.findings.end(), findings.begin(), findings.end());
        if (role_ == Role::follower) return;
        take_gpu_events();
        record.run.calls += row.calls;
        const bool is_soak = record.run.method.is_soak();
        if (role_ == Role::process_0 && !is_soak) unprinted_.push_back(row);
        // Limits judge the slowest cycle, so that cycle is stored as a row of its own, and not in a summary.
        if (is_soak || (since_summary_ && !summaries_.is_slowest_yet(row, record.ranks))) {
            summaries_.add(row);
            if (!findings.empty()) log({}, findings);
            return;
        }
        record.rows.push_back(row);
        unsummarised_timings_ += row.rank_times_us.size() + row.iteration_times_us.size();
        log({row}, findings);
    });
}

void Recorder::end_line(std::string_view remarks) {
    print_line(remarks);
    output_.wait_for_room();
}

void Recorder::print_line(std::string_view remarks) {
    const std::lock_guard lock(mutex_);
    if (since_summary_ && since_summary_->elapsed_s() > summary_period_s) summarise();
    if (!since_summary_ &&
        (record_.rows.size() >= max_unsummarised_rows || unsummarised_timings_ >= max_unsummarised_timings))
        since_summary_.emplace();
    if (unprinted_.empty()) return;
    const std::vector<Row> rows = std::exchange(unprinted_, {});
    for (const auto line : lines_of(rows)) output_.print(format_line(record_.run, line));
    output_.print(std::string(remarks));
    try_to_store([&] {
        auto csv = std::exchange(csv_, std::nullopt);  // after a failure the file stays closed
        if (csv) csv->append(record_.run, rows);
        csv_ = std::move(csv);
    });
    if (json_) try_to_log([&] { json_->write_if_due(record_); });
}

void Recorder::summarise() {
    const std::lock_guard lock(mutex_);
    if (since_summary_) since_summary_.emplace();
    const std::vector<Row> rows = exit_code_ ? std::vector<Row>{} : summaries_.summarise();
    if (rows.empty()) return;
    record_.rows.insert(record_.rows.end(), rows.begin(), rows.end());
    log(rows, {});
    add({summaries_.take_bimodal_note()}, {});
    if (role_ != Role::process_0 || !record_.run.method.is_soak()) return;
    unprinted_ = rows;
    print_line();
    // A soak prints its findings now, because the verdict may be hours away.
    for (; shown_findings_ < record_.findings.size(); ++shown_findings_) {
        output_.print(fmt::format("# Seen: {}\n", one_line(redacted(record_.findings[shown_findings_].text))));
    }
}

void Recorder::add_round(const std::vector<ExperimentRow>& round) {
    edit([&](RunRecord& record) {
        if (role_ == Role::follower || round.empty()) return;
        take_gpu_events();
        record.experiments.insert(record.experiments.end(), round.begin(), round.end());
        if (writer_) try_to_log([&] { writer_->log_round(round); });
        if (role_ == Role::process_0) output_.print(format_round(round));
    });
}

int Recorder::finish(const std::vector<Finding>& findings, int signal) {
    const std::lock_guard lock(mutex_);
    if (exit_code_) return add_after_verdict(findings);
    erase_temporary_line();
    add({}, queued_findings_.take_all());
    add({}, findings);
    take_gpu_events();
    judge_gpu_events(record_);
    verdict_so_far_ = verdict_of(record_.findings);
    if (program_.before_store != nullptr && role_ != Role::follower)
        try_to_store([&] { program_.before_store(options_, record_, findings); });
    shown_findings_ = record_.findings.size();
    begin();
    redact(record_);
    summarise();
    print_line();
    identify_blamed_parts(record_);
    record_.run.finished = utc_now();
    record_.run.verdict = verdict_of(record_.findings);
    // A follower must not store the run: it has no rows, and its record would replace process 0's row log.
    if (role_ == Role::standby) open_files();
    write_json();
    const std::size_t known = record_.findings.size();
    try_to_store([&] { append_to_results(); });
    if (record_.findings.size() != known) write_json();
    output_.print(format_footer(record_));
    return exit_code_.emplace(exit_code(record_.run.verdict, signal));
}

// The record is already stored, but a job that hangs on its way out must not exit as if it had passed.
int Recorder::add_after_verdict(const std::vector<Finding>& findings) {
    if (verdict_of(findings) < Verdict::error) return *exit_code_;
    for (const Finding& finding : findings)
        output_.print_error(fmt::format("error: after the verdict, {}\n", one_line(redacted(finding.text))));
    return std::max(*exit_code_, exit_code(verdict_of(findings)));
}

void Recorder::open_files() {
    try_to_store([&] {
        choose_results_file();
        if (results_) writer_.emplace(*results_, record_);
    });
    if (!options_.json) return;
    try_to_store([&] {
        json_.emplace(*options_.json, json_context_);
        output_.print(fmt::format("# Writing JSON output to {}\n", one_line(json_->path().string() + host_suffix())));
        json_->write(record_);
    });
}

void Recorder::write_json() {
    try_to_store([&] {
        auto json = std::exchange(json_, std::nullopt);
        if (json) json->write(record_);
        json_ = std::move(json);
    });
}

std::string Recorder::host_suffix() const { return role_ == Role::process_0 ? "" : " on " + net::local_hostname(); }

void Recorder::log(const std::vector<Row>& rows, std::vector<Finding> findings) {
    for (Finding& finding : findings) {
        note_time(finding);
        redact(finding);
    }
    if (writer_) try_to_log([&] { writer_->log(rows, findings); });
}

void Recorder::take_gpu_events() {
    for (const GpuEvent& event : gpu_events_.take_all()) {
        if (!merge_gpu_event(record_.gpu_events, event) || role_ != Role::process_0) continue;
        if (record_.run.method.is_soak() || record_.run.test == burn_diagnostic.name ||
            record_.run.test == replay_test) {
            erase_temporary_line();
            output_.print(fmt::format("# Seen: {}.\n", one_line(describe_gpu_event(event, record_.parts))));
        }
        if (writer_) try_to_log([&] { writer_->log_gpu_event(event); });
    }
}

void Recorder::append_to_results() {
    if (!writer_) return;
    const std::vector<std::string> recovered = writer_->publish(record_);
    output_.print(
        fmt::format("# Stored in {} as run {}\n", one_line(results_->string() + host_suffix()), record_.run.run_id));
    if (recovered.empty()) return;
    output_.print(fmt::format("# Note: also stored the logged rows of earlier runs that were killed: {}.\n",
                              one_line(list_of(recovered))));
}

void Recorder::try_to_log(const std::function<void()>& write) {
    is_writing_ = true;
    try {
        write();
    } catch (const Failure&) {
        // Nothing is lost yet: the log retries, and `finish` stores the whole record or says that it could not.
    }
    is_writing_ = false;
}

void Recorder::try_to_store(const std::function<void()>& store) {
    is_writing_ = true;
    try {
        store();
    } catch (const std::exception& error) {
        record_.findings.push_back({Verdict::incomplete, -1, "", error.what()});
        if (!record_.run.finished.empty()) record_.run.verdict = verdict_of(record_.findings);
    }
    is_writing_ = false;
}

}  // namespace rollcall
