#include "report/export/export.hpp"

#include <memory>

#include "document.hpp"
#include "login/results/overview.hpp"

namespace rollcall {
namespace {

std::vector<reports::Format> export_formats() {
    return {{"csv", {".csv"}}, {"json", {".json"}}, {"junit", {".xml"}}, {"prometheus", {".prom"}}};
}

void write_export(const DocumentOptions& options) {
    using namespace reports;
    // In the order of the formats.
    constexpr decltype(&csv_exporter) makers[] = {csv_exporter, json_exporter, junit_exporter, prometheus_exporter};
    DocumentSink sink(options);
    const auto make = makers[choose_format(export_formats(), options.format, options.output)];

    const auto exporter = make([&](std::string_view text) { sink.write(text); });
    // JUnit gives the figure that a limit judged, which for a group comes from its ranks' times.
    const Timings timings = make == json_exporter    ? Timings::read
                            : make == junit_exporter ? Timings::read_without_telemetry
                                                     : Timings::skip;
    const auto add = [&](const RunRecord& record) { exporter->add(record); };
    if (make == prometheus_exporter) {
        Overview(options.file, options.selection).read(Stages::latest_check_whole, add);
    } else {
        read_selected(options.file, options.selection, timings, add);
    }
    exporter->finish();
    sink.publish();
    warn_of_unseen_jobs(options.file);
}

}  // namespace

Command export_command() {
    const auto options = std::make_shared<DocumentOptions>();
    return {.name = "export",
            .summary = "Write runs for other programs: CSV, JSON, JUnit XML or Prometheus metrics",
            .arguments = document_arguments(*options, export_formats()),
            .footer =
                "Examples:\n"
                "  rollcall export -o results.csv\n"
                "  rollcall export --tag build=1234 -o junit.xml\n"
                "  rollcall export nightly.h5 -o /var/lib/node_exporter/rollcall.prom",
            .run = [options] {
                write_export(*options);
                return 0;
            }};
}

}  // namespace rollcall
