#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <optional>

#include "command.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "job_logs/job_report.hpp"
#include "job_logs/report_json.hpp"
#include "job_logs/report_text.hpp"
#include "nccl_log/nccl_summary.hpp"
#include "nccl_log/nccl_summary_json.hpp"
#include "report/terminal/grid.hpp"
#include "system/atomic_file.hpp"
#include "workload/workload_reader.hpp"
#include "workload/workload_writer.hpp"

namespace rollcall {
namespace {

struct LogsOptions {
    std::vector<std::string> paths;
    bool as_json = false;
    bool by_rank = false;
    std::optional<int> expect_communicators;
    std::string workload_file;
};

/// Adds the lines after an empty one.
void add_log_paragraph(const std::vector<std::string>& lines, std::string& text) {
    if (!text.empty() && !lines.empty() && !lines[0].empty()) text += '\n';
    for (const std::string& line : lines) {
        if (!text.empty() || !line.empty()) text += one_line(line) + '\n';
    }
}

std::string format_job_report(const job_logs::JobReport& report, bool by_rank) {
    std::string text;
    const std::vector<std::string> evidence = job_logs::describe_evidence(report);
    add_log_paragraph(job_logs::describe_answer(report), text);
    add_log_paragraph(evidence, text);

    const NcclLogSummary& summary = report.nccl;
    if (text.empty() || !summary.ranks.empty() || !summary.versions_without_host.empty()) {
        add_log_paragraph({describe_ranks_and_hosts(summary), ""}, text);
        if (by_rank) {
            text += format_grid(list_by_rank(summary));
        } else {
            // Not a grid, where one long list of HCAs would push every line's end off the screen.
            for (const auto& cells : fold_by_property(summary))
                text += one_line(fmt::format("{:16}{:22}  {}", cells[0], cells[1], cells[2])) + '\n';
        }
    }
    add_log_paragraph(describe_logged_choices(summary), text);
    add_log_paragraph(describe_errors(summary, job_logs::shows_no_failure(report)), text);
    return text;
}

std::vector<Finding> count_communicators(const job_logs::JobReport& report, int expected) {
    std::vector<Finding> findings = judge_communicator_count(report.nccl, expected);
    for (const job_logs::JobFile& file : report.files) {
        const bool may_be_log = file.kind == job_logs::FileKind::log || file.kind == job_logs::FileKind::unreadable;
        if (may_be_log && !file.problem.empty()) findings.push_back({Verdict::incomplete, -1, "", file.problem});
    }
    return findings;
}

/// The file may be a workload that someone edited, or the first of the job's files in `--workload-out dumps/*`.
bool would_lose_content(const std::string& path, const std::string& text) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error || size == 0) return false;
    std::ifstream file(path, std::ios::binary);
    return size != text.size() || std::string(std::istreambuf_iterator<char>(file), {}) != text;
}

/// Returns the file's comments.
std::vector<std::string> write_job_workload(const job_logs::JobSteps& steps, const std::string& path) {
    const workload::Workload step = steps.workload(workload::name_of_file(path));
    const std::string text = workload::format_workload(step);
    if (would_lose_content(path, text)) {
        throw UsageError(fmt::format(
            "--workload-out would replace '{}', which holds something else. Give a new name, or remove the file.",
            path));
    }
    AtomicFile file(path);
    file.write(text);
    file.publish();
    return step.comments;
}

int communicator_number(const std::string& text) {
    const int number = to_number<int>(trim(text)).value_or(0);
    if (number < 1) throw UsageError(fmt::format("'{}' is not a whole number from 1.", text));
    return number;
}

std::string workload_file_name(const std::string& path) {
    if (path.empty() || path == "-") throw UsageError("give the name of a file, such as job.yaml.");
    if (const std::string why = why_unwritable(path); !why.empty())
        throw UsageError(fmt::format("cannot write '{}': {}.", path, why));
    return path;
}

int report_on_logs(const LogsOptions& options) {
    const bool writes_workload = !options.workload_file.empty();
    job_logs::JobSteps steps;
    const job_logs::JobReport report = job_logs::analyse_job(options.paths, writes_workload ? &steps : nullptr);
    std::vector<std::string> comments;
    if (writes_workload) comments = write_job_workload(steps, options.workload_file);
    std::vector<Finding> findings;
    if (options.expect_communicators) findings = count_communicators(report, *options.expect_communicators);

    if (options.as_json) {
        nlohmann::ordered_json document = job_logs::report_json(report);
        document.update(nccl_json(report.nccl, options.expect_communicators ? &findings : nullptr));
        if (writes_workload) document["workload"] = {{"file", options.workload_file}, {"notes", comments}};
        print(document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
    } else {
        const bool has_only_traces = std::ranges::all_of(report.files, [](const job_logs::JobFile& file) {
            return file.kind == job_logs::FileKind::trace || file.kind == job_logs::FileKind::other;
        });
        std::string text = has_only_traces ? "" : format_job_report(report, options.by_rank);
        if (writes_workload) {
            add_log_paragraph({fmt::format("Wrote the workload to {}.", options.workload_file)}, text);
            for (const std::string& comment : comments) text += "  " + one_line(comment) + '\n';
        }
        if (options.expect_communicators) text += fmt::format("\nVerdict: {}\n", name_of(verdict_of(findings)));
        for (const Finding& finding : findings) text += fmt::format("Finding: {}\n", one_line(finding.text));
        print(text);
    }
    return exit_code(verdict_of(findings));
}

}  // namespace

Command logs_command() {
    const auto options = std::make_shared<LogsOptions>();
    return {.name = "logs",
            .summary = "Name the rank that stopped a training job, and summarise NCCL's log and its errors",
            .arguments = {{.names = "PATH",
                           .help = "One job's output, NCCL logs, Flight Recorder dumps,\nRAS reports and kernel logs, "
                                   "plain or gzipped: files,\nfolders, or - for the standard input",
                           .take = [options](const std::string& path) { options->paths.push_back(path); },
                           .is_required = true,
                           .may_repeat = true},
                          json_or_argument("text", options->as_json),
                          {"--ranks", "", "Print a line for each rank, instead of grouping equal ranks",
                           [options](const std::string&) { options->by_rank = true; }},
                          {"--expect-communicators", "N",
                           "End as ERROR unless each rank created N communicators,\nincluding the world communicator",
                           [options](const std::string& text) {
                               options->expect_communicators = communicator_number(text);
                           }},
                          {"--workload-out", "FILE", "Write the job's repeating step, for replay_test",
                           [options](const std::string& path) { options->workload_file = workload_file_name(path); }}},
            .footer =
                "Examples:\n"
                "  rollcall logs slurm-4711.out\n"
                "  rollcall logs nccl-logs/ --format json\n"
                "  rollcall logs dumps/ --workload-out job.yaml\n"
                "  rollcall logs train.log --expect-communicators 5",
            .run = [options] { return report_on_logs(*options); }};
}

}  // namespace rollcall
