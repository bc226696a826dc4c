#include "report/model/matrix.hpp"

#include <algorithm>

namespace rollcall::reports {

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
    const MatrixPlan plan = matrix_plan_in(matrix.facts);
    MatrixSummary summary{.name = plan.name,
                          .run_id = matrix.run.run_id,
                          .hosts = plan.hosts,
                          .findings = matrix.findings,
                          .notes = plan.notes};
    std::vector<const RunSummary*> counted(plan.cases.size() + 1);
    for (const RunSummary& run : runs) {
        if (!run.matrix_link || run.matrix_link->matrix_id != summary.run_id ||
            run.matrix_link->number >= counted.size())
            continue;
        const RunSummary*& kept = counted[run.matrix_link->number];
        if (kept != nullptr &&
            (run.matrix_link->number == MatrixLink::preflight || kept->matrix_link->was_interrupted)) {
            summary.repeated.push_back(kept->run_id);
            kept = nullptr;
        }
        if (kept == nullptr || run.verdict > kept->verdict) kept = &run;
    }

    Verdict worst = matrix.run.verdict;
    if (const RunSummary* preflight = counted[MatrixLink::preflight]) {
        summary.preflight = preflight->verdict;
        worst = std::max(worst, preflight->verdict);
    }
    for (std::size_t nth = 0; nth < plan.cases.size(); ++nth) {
        summary.cases.push_back(matrix_line(plan.cases[nth], counted[nth + 1]));
        worst = std::max(worst, summary.cases.back().verdict);
    }
    const bool any_passed = std::ranges::count(summary.cases, Verdict::pass, &MatrixLine::verdict) > 0;
    summary.verdict = is_good(worst) && any_passed ? Verdict::pass : worst;
    return summary;
}

}  // namespace rollcall::reports
