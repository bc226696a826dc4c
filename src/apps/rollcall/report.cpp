#include "report/export/formats.hpp"

#include <map>
#include <memory>
#include <set>

#include "core/secrets.hpp"
#include "core/text.hpp"
#include "document.hpp"
#include "known_runs.hpp"

namespace rollcall {
namespace {

/// Without its runs, a matrix would look as if it had never started.
std::vector<std::size_t> with_parts_of_matrices(KnownRuns& reader, std::vector<std::size_t> numbers) {
    std::set<std::string> matrices;
    for (const std::size_t number : numbers) {
        if (reader.run(number).test == matrix_test) matrices.insert(reader.run(number).run_id);
    }
    if (matrices.empty()) return numbers;
    std::set<std::size_t> all(numbers.begin(), numbers.end());
    for (std::size_t number = 0; number < reader.size(); ++number) {
        if (all.contains(number)) continue;
        const std::optional<MatrixLink> part = matrix_link_in(reader.facts(number));
        if (part && matrices.contains(part->matrix_id)) all.insert(number);
    }
    return {all.begin(), all.end()};
}

void write_report(const DocumentOptions& options) {
    using namespace reports;
    DocumentSink sink(options);
    const std::size_t format = choose_format(report_formats(), options.format, options.output);

    KnownRuns reader(options.file);
    std::vector<RunSummary> runs;
    std::map<std::string, std::size_t> number_of;
    for (const std::size_t number : with_parts_of_matrices(reader, numbers_selected(reader, options.selection))) {
        runs.push_back(summarise(reader.record(number, Timings::skip)));
        number_of[runs.back().run_id] = number;
    }
    Report report = make_report(std::move(runs),
                                [&](const std::string& id) { return reader.record(number_of.at(id), Timings::read); });
    report.source = std::filesystem::path(options.file).filename();
    report.filters = shell_line(redacted_words(options.filters));
    sink.write(format_report(report, format));
    sink.publish();
    warn_of_unseen_jobs(options.file);
}

}  // namespace

Command report_command() {
    const auto options = std::make_shared<DocumentOptions>();
    return {.name = "report",
            .summary = "Write a report of runs, for people: Markdown, JSON or one HTML page",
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
