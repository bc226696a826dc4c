#include "report/page/headline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "core/fabric_record.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_hosts_in_headline = 4;

std::string_view meaning_of(Verdict verdict) {
    constexpr std::string_view meanings[] = {
        "Every test ran, and no fault was found.",
        "The run was skipped on request.",
        "A test missed its limit or its baseline, or a GPU, NIC or link is slower or less reliable than its peers.",
        "Some of the requested tests did not finish, or their results could not be judged or stored.",
        "The set-up is wrong or lacks something that was required, or a GPU, CUDA, NCCL or MPI reported an error.",
        "A rank stopped answering or making progress.",
        "A rank received or computed wrong data."};
    return meanings[static_cast<int>(verdict)];
}

bool has_any_limit(const RunSummary& run) {
    const auto is_limited = [](const CaseSummary& each) { return each.busbw.limit || each.latency_us.limit; };
    return run.baseline != LimitStatus::no_limit || std::ranges::any_of(run.cases, is_limited) ||
           std::ranges::any_of(run.averages, [](const SweepAverage& each) { return each.busbw.limit.has_value(); });
}

std::string runs_headline(const std::vector<RunSummary>& runs) {
    if (runs.size() == 1) {
        const std::string size = size_text(runs[0].shape);
        return runs[0].shape.test + (size.empty() ? "" : ", " + size);
    }
    const auto failed = std::ranges::count_if(runs, [](const RunSummary& run) { return !is_good(run.verdict); });
    if (runs.empty()) return "No runs";
    if (failed == 0) {
        const bool skips = std::ranges::count(runs, Verdict::skipped, &RunSummary::verdict) > 0;
        return fmt::format("All {} passed{}", amount_text(runs.size(), "run"), skips ? " or were skipped" : "");
    }
    return fmt::format("{} of {} did not pass", figure_text(static_cast<double>(failed)),
                       amount_text(runs.size(), "run"));
}

std::string runs_overview(const std::vector<RunSummary>& runs) {
    if (runs.empty()) return "";
    std::map<Verdict, double, std::greater<>> verdict_counts;
    std::size_t unlimited = 0;
    std::size_t unchecked = 0;
    for (const RunSummary& run : runs) {
        ++verdict_counts[run.verdict];
        // fabric_test and burn_test verify all their data and compare each part with its peers, so they need no limit.
        if (run.verdict != Verdict::pass || run.shape.test == fabric_test || run.is_load_test()) continue;
        if (!has_any_limit(run)) ++unlimited;
        if (!run.replay && std::ranges::all_of(run.cases, [](const CaseSummary& each) { return each.wrong < 0; }))
            ++unchecked;
    }
    std::vector<std::string> counts;
    counts.reserve(verdict_counts.size());
    for (const auto& [verdict, count] : verdict_counts) {
        counts.push_back(fmt::format("{} {}", figure_text(count), rollcall::name_of(verdict)));
    }
    std::string text = runs.size() == 1 ? std::string(meaning_of(runs[0].verdict))
                                        : fmt::format("{}. The latest run's verdict is {}.", list_of(counts),
                                                      rollcall::name_of(runs[0].verdict));
    if (runs.size() > 1 && verdict_counts.size() == 1 && is_good(runs[0].verdict)) text.clear();
    const auto of = [&](std::size_t count) {
        return runs.size() == 1 ? "" : " in " + amount_text(count, "passing run");
    };
    if (unlimited > 0) add_sentence(text, fmt::format("No limit was set on speed{}.", of(unlimited)));
    if (unchecked > 0) add_sentence(text, fmt::format("The data was not verified{}.", of(unchecked)));
    return text;
}

std::string matrix_overview(const MatrixSummary& matrix, const std::vector<RunSummary>& runs) {
    std::string text(meaning_of(matrix.verdict));
    const auto add_count = [&](const char* what, std::ptrdiff_t count) {
        if (count > 0) add_sentence(text, fmt::format("{} in {}.", what, amount_text(count, "passing case")));
    };
    add_count("No limit was set on speed", std::ranges::count_if(matrix.cases, [](const MatrixLine& line) {
                  return line.verdict == Verdict::pass && line.bytes > 0 && !line.limit;
              }));
    add_count("The data was not verified", std::ranges::count_if(runs, [](const RunSummary& run) {
                  return run.verdict == Verdict::pass && !run.cases.empty() &&
                         std::ranges::all_of(run.cases, [](const CaseSummary& each) { return each.wrong < 0; });
              }));
    return text;
}

Headline one_host_headline(const Report& report) {
    const HostCase& host = *report.host;
    const auto passed = std::ranges::count(host.runs, Verdict::pass, &HostCaseRun::verdict);
    const HostHistory& history = report.history.hosts[0];
    std::string summary;
    if (host.runs.size() > 1)
        summary = fmt::format("Of its {}, it passed {} and was blamed in {}.", amount_text(host.runs.size(), "run"),
                              passed, history.blamed);
    if (host.runs.size() > 1 && history.blamed_in_a_row == 0)
        add_sentence(summary, fmt::format("Its latest verdict is {}.", rollcall::name_of(host.runs[0].verdict)));
    add_sentence(summary, "This report leaves out the results of other hosts.");
    if (host.lacks_whole_runs) {
        add_sentence(summary, fmt::format("Some of its figures and parts are not shown, because their files in {}.runs "
                                          "are missing or cannot be read.",
                                          report.source));
    }
    const char* const state = report.verdict == Verdict::pass ? "passed"
                              : report.findings.empty() && history.untested == std::ssize(host.runs)
                                  ? "was neither blamed nor cleared"
                                  : "has no confirmed fault";
    return {report.verdict, fmt::format("{} {}", host.name, state), summary};
}

bool has_only_checks(const Report& report) {
    return !report.matrices.empty() && std::ranges::all_of(report.matrices, &MatrixSummary::is_check) &&
           std::ranges::all_of(report.runs, [](const RunSummary& run) { return run.matrix_link.has_value(); });
}

/// A check can fail although each of its stages passed, so the stages are not counted.
Headline checks_headline(const Report& report) {
    const std::vector<MatrixSummary>& checks = report.matrices;
    const auto passed = std::ranges::count(checks, Verdict::pass, &MatrixSummary::verdict);
    return {
        report.verdict,
        fmt::format("{} of {} passed", figure_text(static_cast<double>(passed)), amount_text(checks.size(), "check")),
        fmt::format("The latest check's verdict is {}.", rollcall::name_of(checks.back().verdict))};
}

Headline headline_without_faults(const Report& report) {
    if (report.host) return one_host_headline(report);
    if (const MatrixSummary* matrix = only_matrix(report)) {
        const std::vector<HostHistory>& hosts = report.history.hosts;
        if (!matrix->is_check || hosts.empty())
            return {report.verdict, matrix_headline(*matrix), matrix_overview(*matrix, report.runs)};
        const auto good = std::ranges::count(hosts, HostResult::good, &HostHistory::status);
        return {report.verdict,
                fmt::format("{} of {} passed the check", figure_text(static_cast<double>(good)),
                            amount_text(hosts.size(), "host")),
                std::string(meaning_of(report.verdict))};
    }
    if (has_only_checks(report)) return checks_headline(report);
    return {report.verdict, runs_headline(report.runs), runs_overview(report.runs)};
}

/// Their hosts, in the order of the faults.
std::vector<std::string> hosts_with_faults(const Report& report, bool have_passed_since) {
    std::set<std::string_view> seen;
    std::vector<std::string> hosts;
    for (const ReportedFault& entry : report.faults) {
        if (seen.insert(entry.fault.host).second && entry.passed_since.has_value() == have_passed_since)
            hosts.push_back(entry.fault.host);
    }
    return hosts;
}

std::string faulty_hosts_text(const Report& report, const std::vector<std::string>& hosts) {
    if (hosts.size() > 1)
        return fmt::format("{} are faulty: {}", amount_text(hosts.size(), "host"),
                           list_of(hosts, max_hosts_in_headline));
    const std::string text = fmt::format("{} is faulty ({})", hosts[0], fault_text(report.faults[0].fault));
    const auto count = std::ranges::count_if(report.faults, [](const auto& entry) { return !entry.passed_since; });
    return count == 1 ? text : fmt::format("{}, and has {}", text, amount_text(count - 1, "more fault"));
}

}  // namespace

Headline headline_of(const Report& report) {
    Headline headline = headline_without_faults(report);
    if (report.faults.empty()) {
        if (is_good(headline.verdict) && !report.findings.empty())
            headline.text += fmt::format(", after {}", amount_text(report.findings.size(), "earlier finding"));
        return headline;
    }
    const std::vector<std::string> faulty = hosts_with_faults(report, false);
    const std::vector<std::string> recovered = hosts_with_faults(report, true);
    const MatrixSummary* const matrix = only_matrix(report);
    const bool is_a_sentence = matrix != nullptr ? matrix->is_check : report.runs.size() > 1;
    const std::string tested = report.host ? "" : (is_a_sentence ? "" : "Tested: ") + headline.text + ".";
    // What a verdict means is plain from the faults, and may not be true of the verdict that the headline gets.
    const bool keeps_summary = report.host || (report.runs.size() > 1 && matrix == nullptr);
    const std::string overview = keeps_summary ? headline.summary : "";
    headline.summary.clear();
    if (faulty.empty()) {
        headline.text = recovered.size() == 1
                            ? recovered[0] + " was faulty, and has passed since"
                            : amount_text(recovered.size(), "host") + " were faulty, and have passed since";
        if (!report.findings.empty()) headline.text += "; there are other findings too";
    } else {
        headline.verdict = report.faults[0].fault.kind;
        headline.text = faulty_hosts_text(report, faulty);
        const auto gravest = std::ranges::find_if(
            report.findings, [](const OtherFinding& each) { return each.finding.kind != Verdict::incomplete; });
        if (gravest != report.findings.end() && gravest->finding.kind > headline.verdict) {
            headline.verdict = gravest->finding.kind;
            headline.text += "; a more severe finding confirms no fault";
        }
        if (!recovered.empty()) {
            headline.summary =
                fmt::format("{} had a fault, and {} passed since.", amount_text(recovered.size(), "other host"),
                            recovered.size() == 1 ? "has" : "have");
        }
    }
    if (!report.findings.empty()) {
        const bool is_incomplete = std::ranges::any_of(
            report.findings, [](const OtherFinding& each) { return each.finding.kind == Verdict::incomplete; });
        add_sentence(
            headline.summary,
            fmt::format("The faults are followed by {}.{}", amount_text(report.findings.size(), "other finding"),
                        is_incomplete ? " Some testing is incomplete, so there may be more faults." : ""));
    }
    add_sentence(headline.summary, tested);
    add_sentence(headline.summary, overview);
    return headline;
}

}  // namespace rollcall::reports
