#include "job_logs/job_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "core/text.hpp"
#include "job_logs/messages/last_failure.hpp"
#include "system/console.hpp"
#include "system/lines.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::size_t most_named_problems = 5;

std::vector<std::string> existing_files_in(const std::vector<std::string>& paths) {
    // A mistyped name must not end in an answer from the other files.
    for (const std::string& path : paths) {
        std::error_code ignored;
        if (path != "-" && !std::filesystem::exists(path, ignored)) open_log(path);
    }
    return log_files_in(paths);
}

void report_unused_files(const JobFiles& job, bool uses_traces) {
    std::vector<std::string> problems;
    std::vector<std::string> others;
    bool has_use = false;
    for (const JobFile& file : job.files) {
        if (!file.problem.empty()) problems.push_back(file.problem);
        if (file.problem.empty() && file.kind == FileKind::other) others.push_back(log_name(file.path));
        const bool has_calls = file.kind == FileKind::dump || (file.kind == FileKind::trace && uses_traces);
        has_use = has_use || file.kind == FileKind::log || (has_calls && file.problem.empty());
    }
    const std::string lack =
        fmt::format("no line of NCCL's log is in {}, and no dump or known error.", list_of(others, 3));
    if (!has_use && problems.empty()) {
        throw UsageError(others.empty()
                             ? "a trace of PyTorch's profiler shows no failure. Give the job's logs and dumps, "
                               "or add --workload-out FILE to get its step."
                             : lack + " Run the job with NCCL_DEBUG=INFO.");
    }
    const std::string refusal = has_use ? "" : problems.back();
    if (!has_use) problems.pop_back();
    for (const std::string& problem : std::span(problems).first(std::min(problems.size(), most_named_problems)))
        print_warning(problem);
    if (problems.size() > most_named_problems) {
        print_warning(fmt::format("cannot read {}.{}", count_of(problems.size() - most_named_problems, "more file"),
                                  has_use ? " --format json lists them." : ""));
    }
    if (!others.empty()) print_warning(lack);
    if (!has_use) throw UsageError(refusal);
    if (job.overlong_lines > 0) {
        print_warning(
            fmt::format("skipped {} of more than {} bytes.", count_of(job.overlong_lines, "line"), longest_line_bytes));
    }
}

}  // namespace

JobReport analyse_job(const std::vector<std::string>& paths, JobSteps* steps) {
    HangAnalyser analyser;
    JobFiles job = read_job_files(existing_files_in(paths), analyser, steps);
    report_unused_files(job, steps != nullptr);

    JobReport report{.files = std::move(job.files), .nccl = job.nccl.summary(), .messages = std::move(job.messages)};
    const std::optional<LogTime> last_failure = keep_last_failure(report.messages);
    const RankPlaces places(report.messages, report.nccl, job.least_ranks);
    report.gathered = gather_evidence(report.messages, places, job.last_call_time);
    report.gathered.evidence.unreadable_dumps = std::move(job.unreadable_dumps);
    report.analysis = analyser.analyse(report.gathered.evidence);
    if (last_failure) {
        report.analysis.notes.push_back(fmt::format(
            "The job's output shows more than one failure. Only the last one is used, which began at {:02}:{:02}.",
            last_failure->second / 3600, last_failure->second / 60 % 60));
    }

    for (const QuotedError& error : report.messages.quoted_errors)
        job.nccl.take_quoted_error(error.text, {places.host_of(error.rank), error.rank});
    if (!report.messages.quoted_errors.empty()) report.nccl = job.nccl.summary();
    report.nccl.overlong_lines = job.overlong_lines;
    return report;
}

bool shows_no_failure(const JobReport& report) {
    const JobMessages& messages = report.messages;
    return report.analysis.outcome == HangOutcome::no_hang && messages.watchdog.empty() && messages.errors.empty() &&
           messages.exits.empty() && messages.slurm.empty() && messages.kernel.empty() &&
           std::ranges::all_of(messages.ras, [](const RasReport& ras) { return ras.errors.empty(); }) &&
           std::ranges::all_of(
               report.files, [](const JobFile& file) { return file.kind == FileKind::other || file.problem.empty(); });
}

}  // namespace rollcall::job_logs
