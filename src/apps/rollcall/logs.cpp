#include <fmt/format.h>
#include <memory>
#include <optional>
#include "command.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "nccl_log/nccl_log_files.hpp"
#include "nccl_log/nccl_summary.hpp"
#include "report/terminal/grid.hpp"

namespace rollcall {
namespace {

struct LogsOptions {
    std::vector<std::string> paths;
    bool as_json = false;
    bool by_rank = false;
    std::optional<int> expect_communicators;
};

std::string format_log_summary(const NcclLogSummary& summary, bool by_rank) {
    std::string text = one_line(describe_ranks_and_hosts(summary)) + "\n\n";
    if (by_rank) {
        text += format_grid(list_by_rank(summary));
    } else {
        // Not a grid, where one long list of HCAs would push every line's end off the screen.
        for (const auto& cells : fold_by_property(summary))
            text += one_line(fmt::format("{:16}{:22}  {}", cells[0], cells[1], cells[2])) + '\n';
    }
    for (const std::string& line : describe_errors(summary)) text += one_line(line) + '\n';
    return text;
}

int communicator_number(const std::string& text) {
    const int number = to_number<int>(trim(text)).value_or(0);
    if (number < 1) throw UsageError(fmt::format("'{}' is not a whole number from 1.", text));
    return number;
}

int report_on_logs(const LogsOptions& options) {
    const NcclLogSummary summary = read_nccl_logs(options.paths);
    if (!options.expect_communicators) {
        print(options.as_json ? format_nccl_json(summary) : format_log_summary(summary, options.by_rank));
        return 0;
    }
    const std::vector<Finding> findings = judge_communicator_count(summary, *options.expect_communicators);
    std::string verdict = fmt::format("\nVerdict: {}\n", name_of(verdict_of(findings)));
    for (const Finding& finding : findings) verdict += fmt::format("Finding: {}\n", one_line(finding.text));
    print(options.as_json ? format_nccl_json(summary, &findings)
                          : format_log_summary(summary, options.by_rank) + verdict);
    return exit_code(verdict_of(findings));
}

}  // namespace

Command logs_command() {
    const auto options = std::make_shared<LogsOptions>();
    return {.name = "logs",
            .summary = "Summarise NCCL_DEBUG logs: the transport, ranks that differ, and each error's likely cause",
            .arguments = {{.names = "PATH",
                           .help = "One job's logs, plain or gzipped: files, folders,\nor - for the standard input",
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
                           }}},
            .footer =
                "Examples:\n"
                "  rollcall logs slurm-4711.out\n"
                "  rollcall logs nccl-logs/ --format json\n"
                "  rollcall logs train.log --expect-communicators 5",
            .run = [options] { return report_on_logs(*options); }};
}

}  // namespace rollcall
