#include "collective/recorder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "report/table.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

/// In one write where it can be, so that another process's log line cannot land inside a row.
void print(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
        if (written < 0 && errno != EINTR && errno != EAGAIN) return;
        text.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

bool same_file(const fs::path& one, const fs::path& other) {
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(one), error);
    return !error && resolved == fs::weakly_canonical(fs::absolute(other), error);
}

}  // namespace

Recorder::Recorder(const Invocation& invocation) : results_(invocation.options.results) {
    const TestOptions& options = invocation.options;
    record_.run = {.run_id = new_run_id(),
                   .test = std::string(invocation.collective->name),
                   .started = utc_now(),
                   .program = fmt::format("{}_test", invocation.collective->name),
                   .version = std::string(version()),
                   .command = shell_line(invocation.words),
                   .seed = options.meter.seed,
                   .warmups = options.meter.warmups,
                   .iterations = options.meter.iterations,
                   .checks = options.meter.checks,
                   .average = static_cast<int>(options.meter.average),
                   .min_busbw = options.min_busbw,
                   .max_latency_us = options.max_latency_us};
    for (const auto& [key, value] : options.tags) record_.facts.push_back({"", Fact::tag_prefix + key, value});
    if (options.meter.checks == 0) note({"the data is not checked (-c 0)."});

    if (options.csv && results_ && same_file(*options.csv, *results_)) {
        throw UsageError(fmt::format("'{}' is the results file. Name another with --csv.", options.csv->string()));
    }
    if (options.csv) csv_.emplace(*options.csv);
    try {
        if (results_) require_appendable(*results_);
    } catch (const UsageError& error) {
        if (options.results_were_named) throw;
        fmt::print(stderr, "warning: this run will not be stored: {}\n", one_line(error.what()));
        results_.reset();
    }
}

void Recorder::describe(BackendKind backend, const std::vector<Task>& tasks, const std::vector<Rank>& ranks) {
    record_.run.backend = name_of(backend);
    record_.run.processes = static_cast<int>(tasks.size());
    record_.run.hosts = static_cast<int>(hosts_of(tasks).size());
    record_.run.ranks = static_cast<int>(ranks.size());
    record_.ranks = ranks;
    for (Fact& fact : facts_of(tasks)) record_.facts.push_back(std::move(fact));
}

void Recorder::describe(const SizeRange& range) {
    record_.run.min_bytes = range.min_bytes;
    record_.run.max_bytes = range.max_bytes;
    record_.run.step_bytes = range.step_bytes;
    record_.run.step_factor = range.step_factor;
}

void Recorder::note(const std::vector<std::string>& notes) {
    for (const std::string& text : notes) record_.facts.push_back({"", Fact::note_key, text});
}

void Recorder::find(const std::vector<Finding>& findings) {
    record_.findings.insert(record_.findings.end(), findings.begin(), findings.end());
}

void Recorder::begin() {
    has_begun_ = true;
    if (results_) try_to_store([&] { writer_.emplace(*results_, record_); });
    print(format_header(record_));
}

void Recorder::add(const std::vector<Row>& placements, const std::vector<Finding>& findings) {
    record_.rows.insert(record_.rows.end(), placements.begin(), placements.end());
    find(findings);
    try {
        if (writer_) writer_->log(placements, findings);
    } catch (const Failure&) {
        // Nothing is lost yet: the log retries, and `finish` stores the whole record or says that it could not.
    }
    print(format_line(placements));
    try_to_store([&] {
        auto csv = std::exchange(csv_, std::nullopt);  // one failure is the last
        if (csv) csv->append(record_.run, placements);
        csv_ = std::move(csv);
    });
}

Verdict Recorder::finish() {
    if (!has_begun_) begin();
    record_.run.finished = utc_now();
    record_.run.verdict = verdict_of(record_.findings);
    try_to_store([&] {
        if (!writer_) return;
        const std::vector<std::string> recovered = writer_->publish(record_);
        print(fmt::format("# Stored in {} as run {}\n", one_line(results_->string()), record_.run.run_id));
        if (recovered.empty()) return;
        print(fmt::format("# Note: also stored what ended jobs had left: {}.\n", one_line(list_of(recovered))));
    });
    record_.run.verdict = verdict_of(record_.findings);
    print(format_footer(record_));
    return record_.run.verdict;
}

void Recorder::try_to_store(const std::function<void()>& store) {
    try {
        store();
    } catch (const std::exception& error) {
        find({{Verdict::incomplete, -1, "", error.what()}});
    }
}

}  // namespace rollcall
