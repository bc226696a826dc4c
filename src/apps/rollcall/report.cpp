#include "report/export/formats.hpp"

#include <map>
#include <memory>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "document.hpp"

namespace rollcall {
namespace {

void write_report(const DocumentOptions& options) {
    using namespace reports;
    DocumentSink sink(options);
    const std::size_t format = choose_format(report_formats(), options.format, options.output);

    KnownRuns reader(options.file);
    std::vector<RunSummary> runs;
    std::map<std::string, std::size_t> number_of;
    for (const std::size_t number : with_runs_of_matrices(reader, numbers_selected(reader, options.selection))) {
        runs.push_back(summarise(reader.record(number, Timings::skip)));
        number_of[runs.back().run_id] = number;
    }
    Report report = make_report(std::move(runs),
                                [&](const std::string& id) { return reader.record(number_of.at(id), Timings::read); });
    report.source = std::filesystem::path(options.file).filename();
    report.filters = shell_line(redacted_argv(options.filters));
    sink.write(format_report(report, format));
    sink.publish();
    warn_of_unseen_jobs(options.file);
}

}  // namespace

Command report_command() {
    const auto options = std::make_shared<DocumentOptions>();
    return {.name = "report",
            .summary = "Write a report of the runs, as Markdown, JSON or one HTML page",
            .arguments = document_arguments(*options, reports::report_formats()),
            .footer =
                "Examples:\n"
                "  rollcall report --run last\n"
                "  rollcall report -o report.html\n"
                "  rollcall report nightly.h5 --test allreduce --since 2026-01 -o allreduce.html",
            .run = [options] {
                write_report(*options);
                return 0;
            }};
}

}  // namespace rollcall
