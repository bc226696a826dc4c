#include "report/model/matrix.hpp"

#include <algorithm>
#include <set>

namespace rollcall::reports {
namespace {

/// An earlier release ran each case once, on the first hosts that it had not skipped.
Coverage coverage_of_earlier_release(const MatrixPlan& plan, const RunSummary& run) {
    const bool has_results =
        run.verdict == Verdict::pass || run.verdict == Verdict::slow || run.verdict == Verdict::corrupt;
    int left = has_results ? run.shape.hosts : 0;
    Coverage coverage;
    for (const std::string& host : plan.hosts) {
        if (plan.skipped.contains(host) || left-- <= 0) coverage.uncovered.push_back(host);
    }
    return coverage;
}

/// A run that was interrupted covers nothing, because it is repeated.
Coverage coverage_over(const MatrixPlan& plan, const std::vector<const RunSummary*>& runs) {
    std::optional<Coverage> whole;
    for (const RunSummary* run : runs) {
        const MatrixLink& link = *run->matrix_link;
        if (link.was_interrupted) continue;
        Coverage own = link.coverage ? *link.coverage : coverage_of_earlier_release(plan, *run);
        if (whole) {
            const std::set<std::string_view> before(whole->uncovered.begin(), whole->uncovered.end());
            std::erase_if(own.uncovered, [&](const std::string& host) { return !before.contains(host); });
        }
        whole = std::move(own);
    }
    return whole ? *whole : Coverage{.uncovered = plan.hosts};
}

MatrixLine line_over(const MatrixPlan& plan, const PlannedCase& planned, const std::vector<const RunSummary*>& runs) {
    MatrixLine line = matrix_line(planned, runs.empty() ? nullptr : runs.front());
    for (std::size_t nth = 1; nth < runs.size(); ++nth) {
        const MatrixLine more = matrix_line(planned, runs[nth]);
        if (more.verdict > line.verdict) {
            line.verdict = more.verdict;
            line.run_id = more.run_id;
        }
        if (more.busbw) line.busbw = std::min(*more.busbw, line.busbw.value_or(*more.busbw));
        if (line.status != LimitStatus::missed && more.status != LimitStatus::met) line.status = more.status;
        line.is_finished = more.is_finished;
    }
    line.coverage = coverage_over(plan, runs);
    if (line.coverage.waiting.empty()) return line;
    line.is_finished = false;
    line.verdict = std::max(line.verdict, Verdict::incomplete);
    if (line.status == LimitStatus::met) line.status = LimitStatus::not_judged;
    return line;
}

}  // namespace

MatrixLine matrix_line(const PlannedCase& planned, const RunSummary* run) {
    MatrixLine line{planned.layout, planned.test, planned.variant, planned.bytes};
    if (planned.min_busbw > 0) {
        line.limit = planned.min_busbw;
        line.status = LimitStatus::not_judged;
    }
    if (run == nullptr) return line;
    line.verdict = run->verdict;
    line.is_finished = !run->matrix_link || !run->matrix_link->was_interrupted;
    line.run_id = run->run_id;
    if (planned.bytes == 0 || run->cases.empty()) return line;
    const JudgedFigure& least =
        std::ranges::min_element(run->cases, {}, [](const CaseSummary& each) { return each.busbw.value; })->busbw;
    line.busbw = least.value;
    if (least.limit == line.limit) line.status = least.status;
    return line;
}

MatrixSummary summarise_matrix(const RunRecord& matrix, std::span<const RunSummary> runs) {
    return summarise_matrix(summarise(matrix), runs);
}

MatrixSummary summarise_matrix(const RunSummary& matrix, std::span<const RunSummary> runs) {
    const MatrixPlan& plan = *matrix.plan;
    MatrixSummary summary{.name = plan.name,
                          .run_id = matrix.run_id,
                          .hosts = plan.hosts,
                          .findings = matrix.findings,
                          .notes = plan.notes,
                          .is_check = matrix.is_check};
    std::vector<std::vector<const RunSummary*>> counted(plan.cases.size() + 1);
    for (const RunSummary& run : runs) {
        if (!run.matrix_link || run.matrix_link->matrix_id != summary.run_id ||
            run.matrix_link->number >= counted.size())
            continue;
        std::vector<const RunSummary*>& kept = counted[run.matrix_link->number];
        if (!kept.empty() &&
            (run.matrix_link->number == MatrixLink::preflight || kept.back()->matrix_link->was_interrupted)) {
            summary.repeated.push_back(kept.back()->run_id);
            kept.pop_back();
        }
        kept.push_back(&run);
    }

    Verdict worst = matrix.verdict;
    for (const RunSummary* preflight : counted[MatrixLink::preflight]) {
        summary.preflight = preflight->verdict;
        worst = std::max(worst, preflight->verdict);
    }
    for (std::size_t nth = 0; nth < plan.cases.size(); ++nth) {
        summary.cases.push_back(line_over(plan, plan.cases[nth], counted[nth + 1]));
        worst = std::max(worst, summary.cases.back().verdict);
    }
    const bool any_passed = std::ranges::count(summary.cases, Verdict::pass, &MatrixLine::verdict) > 0;
    summary.verdict = is_good(worst) && any_passed ? Verdict::pass : worst;
    return summary;
}

}  // namespace rollcall::reports
