#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/blamed_parts.hpp"
#include "core/bytes.hpp"
#include "report/export/export.hpp"
#include "report/model/wording.hpp"
#include "report/page/junit.hpp"

namespace rollcall::reports {
namespace {

std::string case_figures(const CaseSummary& each) {
    return fmt::format("{}{}: busbw {} at {} ({}), latency {} at {} ({})", case_text(each.dtype, each.op, each.root),
                       each.group < 0 ? "" : fmt::format(", group {}", each.group), rate_text(each.busbw.value),
                       format_bytes(each.busbw.bytes), limit_status_text(each.busbw.status),
                       time_text(each.latency_us.value), format_bytes(each.latency_us.bytes),
                       limit_status_text(each.latency_us.status));
}

std::string burn_figures_text(const BurnWork& work) {
    return fmt::format("{}, {}{}: median {}, slowest {}{}, {} wrong of {}", work.phase, work_text(work),
                       work.model.empty() ? "" : " on " + work.model, with_unit(work.median, work.unit),
                       with_unit(work.lowest, work.unit),
                       work.slowdown_percent ? fmt::format(", slowdown {:.1f}%", *work.slowdown_percent) : "",
                       work.wrong, work.operations);
}

JunitSuite suite_of(const RunRecord& record) {
    const Run& run = record.run;
    const RunSummary summary = summarise(record);
    const auto started = unix_time_of(run.started);
    const auto finished = unix_time_of(run.finished);
    const std::string size = size_text(summary.shape);
    // In JUnit, a failure is a test that found a fault, and an error is a test that could not finish.
    const bool is_failure = run.verdict == Verdict::slow || run.verdict == Verdict::corrupt;
    JunitSuite suite{
        .run_id = run.run_id,
        .test = run.test,
        .name = run.test + (size.empty() ? "" : ", " + size),
        .timestamp = started ? run.started.substr(0, run.started.size() - 1) : "",
        .seconds = std::to_string(started && finished ? std::max<std::int64_t>(*finished - *started, 0) : 0),
        .verdict = std::string(rollcall::name_of(run.verdict)),
        .is_skipped = run.verdict == Verdict::skipped,
        .is_failure = is_failure,
        .is_error = !is_failure && !is_good(run.verdict),
        .properties = {{"run_id", run.run_id}, {"command", run.command}}};
    const auto worst = std::ranges::max_element(record.findings, {}, &Finding::kind);
    suite.message = worst == record.findings.end() ? suite.verdict : worst->text;
    PartLines part_lines;
    for (const Finding& finding : record.findings) {
        suite.findings.push_back(fmt::format("{}: {}", rollcall::name_of(finding.kind), finding.text));
        std::ranges::move(part_lines.for_finding(finding), std::back_inserter(suite.findings));
    }
    for (const CaseSummary& each : summary.cases) suite.figures.push_back(case_figures(each));
    if (summary.replay) {
        const ReplayRow& step = summary.replay->step;
        suite.figures.push_back(fmt::format("step: median {}, slowest {}, of {}", time_text(step.time_us),
                                            time_text(step.time_max_us), amount_text(step.steps, "step")));
    }
    for (const BurnWork& work : summary.burn) suite.figures.push_back(burn_figures_text(work));
    if (summary.baseline != LimitStatus::no_limit) {
        suite.figures.push_back(fmt::format("baseline: {}", limit_status_text(summary.baseline)));
    }
    for (const auto& [key, value] : tags_of(record)) suite.properties.push_back({Fact::tag_prefix + key, value});
    return suite;
}

/// The totals come first, so nothing is written until the end.
class JunitExporter final : public Exporter {
public:
    explicit JunitExporter(TextSink write) : write_(std::move(write)) {}

    void add(const RunRecord& record) override {
        JunitSuite& suite = suites_.emplace_back(suite_of(record));
        // Names have no run id, so that a CI server can follow a test across builds. A server may drop duplicate names.
        if (const int count = ++uses_of_[suite.name]; count > 1) suite.name += fmt::format(" ({})", count);
    }

    void finish() override {
        const auto count = [&](bool JunitSuite::*is) { return std::to_string(std::ranges::count(suites_, true, is)); };
        write_(format_xml({std::to_string(suites_.size()), count(&JunitSuite::is_failure), count(&JunitSuite::is_error),
                           std::move(suites_)}));
    }

private:
    TextSink write_;
    std::vector<JunitSuite> suites_;
    std::map<std::string, int> uses_of_;
};

}  // namespace

std::unique_ptr<Exporter> junit_exporter(TextSink write) { return std::make_unique<JunitExporter>(std::move(write)); }

}  // namespace rollcall::reports
