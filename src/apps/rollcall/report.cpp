#include "report/export/formats.hpp"

#include <memory>

#include "core/errors.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "document.hpp"
#include "login/results/overview.hpp"
#include "report/model/host_report.hpp"

namespace rollcall {
namespace {

void write_report(const DocumentOptions& options, const std::string& host) {
    using namespace reports;
    DocumentSink sink(options);
    const std::size_t format = choose_format(report_formats(), options.format, options.output);

    Overview overview(options.file, options.selection);
    std::vector<RunSummary> runs;
    HistoryBuilder history(host);
    overview.read(Stages::condensed, [&](const RunRecord& record) {
        runs.push_back(summarise(record));
        history.add(record);
    });
    const auto read_whole = [&](const std::string& id) { return overview.whole(id); };
    Report report = host.empty() ? make_report(std::move(runs), read_whole, history.finish())
                                 : make_host_report(host, std::move(runs), read_whole, history.finish());
    report.source = std::filesystem::path(options.file).filename();
    report.filters = shell_line(redacted_argv(options.filters));
    sink.write(format_report(report, format));
    sink.publish();
    warn_of_unseen_jobs(options.file);
}

}  // namespace

Command report_command() {
    const auto options = std::make_shared<DocumentOptions>();
    const auto host = std::make_shared<std::string>();
    std::vector<Argument> arguments = document_arguments(*options, reports::report_formats());
    arguments.push_back({"--host", "NAME", "Report only this host's faults, parts and history, as for its vendor",
                         [host](const std::string& text) {
                             if (text.empty())
                                 throw UsageError("the name is empty. `rollcall history` lists the hosts.");
                             *host = text;
                         }});
    return {.name = "report",
            .summary = "Write a report of the runs, as Markdown, JSON or one HTML page",
            .arguments = std::move(arguments),
            .footer =
                "Examples:\n"
                "  rollcall report --run last\n"
                "  rollcall report -o report.html\n"
                "  rollcall report --host node17 -o node17.html\n"
                "  rollcall report nightly.h5 --test allreduce --since 2026-01 -o allreduce.html",
            .run = [options, host] {
                write_report(*options, *host);
                return 0;
            }};
}

}  // namespace rollcall
