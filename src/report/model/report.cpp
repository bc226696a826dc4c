#include "report/model/report.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace rollcall::reports {
namespace {

/// Imported runs of an unknown test may be of different collectives.
bool is_comparable(const Shape& shape) { return shape.test != "unknown"; }

Verdict verdict_over(const std::vector<RunSummary>& runs, const std::vector<MatrixSummary>& matrices) {
    std::set<Verdict> verdicts;
    std::set<std::string_view> repeated;
    for (const MatrixSummary& matrix : matrices) {
        verdicts.insert(matrix.verdict);
        repeated.insert(matrix.repeated.begin(), matrix.repeated.end());
    }
    for (const RunSummary& run : runs) {
        if (!repeated.contains(run.run_id)) verdicts.insert(run.verdict);
    }
    if (verdicts.empty()) return Verdict::incomplete;
    const Verdict worst = *verdicts.rbegin();
    // A matrix whose cases were all skipped is not a PASS, even if its preflight passed.
    if (std::ranges::count(matrices, Verdict::skipped, &MatrixSummary::verdict) > 0) return worst;
    return is_good(worst) && verdicts.contains(Verdict::pass) ? Verdict::pass : worst;
}

/// Products of different shapes have different rates, so each shape has its own trend.
std::vector<Trend> burn_trends_over(const std::vector<RunSummary>& runs) {
    std::vector<Trend> trends;
    std::map<std::tuple<Shape, std::string, std::string, std::string, std::string>, std::size_t> index_of;
    for (const RunSummary& run : runs) {
        for (const BurnWork& work : run.burn) {
            if (run.matrix_link || run.replay || work.ranks == 0) continue;
            const auto [entry, is_new] =
                index_of.try_emplace({run.shape, work.phase, work.work, work.model, work.shape}, trends.size());
            if (is_new) trends.push_back({.shape = run.shape, .figure = "rate", .burn = work});
            trends[entry->second].points.push_back({run.run_id, run.started, run.verdict, {.value = work.lowest}});
        }
    }
    return trends;
}

/// A workload may have been edited and have kept its name, so each digest has its own trend.
std::vector<Trend> step_trends_over(const std::vector<RunSummary>& runs) {
    std::vector<Trend> trends;
    std::map<std::pair<Shape, std::string>, std::size_t> index_of;
    for (const RunSummary& run : runs) {
        if (!run.replay || run.matrix_link || run.replay->step.steps == 0) continue;
        const auto [entry, is_new] = index_of.try_emplace({run.shape, run.replay->digest}, trends.size());
        if (is_new) trends.push_back({.shape = run.shape, .figure = "step_us", .digest = run.replay->digest});
        trends[entry->second].points.push_back(
            {run.run_id, run.started, run.verdict, {.value = run.replay->step.time_us}});
    }
    return trends;
}

std::vector<Trend> trends_over(const std::vector<RunSummary>& runs) {
    std::vector<Trend> trends;
    std::map<std::tuple<Shape, std::string, std::string, int, bool, std::uint64_t>, std::size_t> index_of;
    const auto add = [&](const RunSummary& run, const CaseSummary& each, bool is_busbw) {
        const JudgedFigure& judged = is_busbw ? each.busbw : each.latency_us;
        const auto [entry, is_new] =
            index_of.try_emplace({run.shape, each.dtype, each.op, each.root, is_busbw, judged.bytes}, trends.size());
        if (is_new) {
            trends.push_back(
                {run.shape, each.dtype, each.op, each.root, is_busbw ? "busbw" : "latency_us", judged.bytes});
        }
        std::vector<TrendPoint>& points = trends[entry->second].points;
        if (points.empty() || points.back().run_id != run.run_id) {
            points.push_back({run.run_id, run.started, run.verdict, judged});
        } else if (JudgedFigure& kept = points.back().judged;
                   is_busbw ? judged.value < kept.value : judged.value > kept.value) {
            kept = judged;
        }
    };
    for (const RunSummary& run : runs) {
        // The runs of a matrix use different settings, so they do not form a trend.
        if (!is_comparable(run.shape) || run.matrix_link) continue;
        for (const CaseSummary& each : run.cases) {
            add(run, each, true);
            add(run, each, false);
        }
    }
    std::ranges::move(burn_trends_over(runs), std::back_inserter(trends));
    std::ranges::move(step_trends_over(runs), std::back_inserter(trends));
    std::erase_if(trends, [](const Trend& trend) { return trend.points.size() < 2; });
    for (Trend& trend : trends) std::ranges::reverse(trend.points);
    return trends;
}

std::vector<MatrixSummary> matrices_among(const std::vector<RunSummary>& runs) {
    std::map<std::string_view, std::vector<RunSummary>> runs_of;
    for (const RunSummary& run : runs) {
        if (run.matrix_link) runs_of[run.matrix_link->matrix_id].push_back(run);
    }
    std::vector<MatrixSummary> matrices;
    for (const RunSummary& run : runs) {
        if (run.plan) matrices.push_back(summarise_matrix(run, runs_of[run.run_id]));
    }
    return matrices;
}

/// A large stage takes seconds to read, so only those of the latest check are shown in full. `runs` are newest first.
std::vector<std::size_t> runs_to_detail(const std::vector<RunSummary>& runs) {
    constexpr int max_ranks_of_earlier_stage = 512;
    const auto is_stage = [](const RunSummary& run) { return run.is_condensed && run.matrix_link; };
    const auto latest = std::ranges::find_if(runs, is_stage);
    return select_runs(runs, max_detailed_runs, [&](const RunSummary& run) {
        return is_stage(run) && run.shape.ranks > max_ranks_of_earlier_stage &&
               run.matrix_link->matrix_id != latest->matrix_link->matrix_id;
    });
}

}  // namespace

std::vector<std::size_t> select_runs(const std::vector<RunSummary>& runs, std::size_t max_count,
                                     const std::function<bool(const RunSummary&)>& is_left_out) {
    std::set<Shape> seen;
    std::vector<std::tuple<bool, bool, std::size_t>> priorities;
    for (std::size_t index = 0; index < runs.size(); ++index) {
        if (is_left_out && is_left_out(runs[index])) continue;
        const bool is_superseded = !seen.insert(runs[index].shape).second;
        priorities.emplace_back(is_superseded, is_good(runs[index].verdict), index);
    }
    std::ranges::sort(priorities);
    std::vector<std::size_t> indices(std::min(max_count, priorities.size()));
    for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = std::get<2>(priorities[i]);
    std::ranges::sort(indices);
    return indices;
}

void sort_newest_first(std::vector<RunSummary>& runs) {
    std::ranges::reverse(runs);
    std::ranges::stable_sort(runs, std::greater{}, &RunSummary::started);
}

Report make_report(std::vector<RunSummary> runs, const std::function<RunRecord(const std::string&)>& read_whole,
                   History history) {
    // A group's slowest rank is known only from per-rank times, which the caller may not have read.
    for (RunSummary& run : runs) {
        if (!run.shape.split.empty() && !run.is_condensed) run = summarise(read_whole(run.run_id));
    }
    std::vector<MatrixSummary> matrices = matrices_among(runs);
    std::erase_if(runs, [](const RunSummary& run) { return run.shape.test == matrix_test; });
    sort_newest_first(runs);
    Report report{.verdict = verdict_over(runs, matrices),
                  .faults = faults_over(runs, history),
                  .findings = other_findings_over(runs, matrices),
                  .history = std::move(history),
                  .matrices = std::move(matrices),
                  .trends = trends_over(runs)};
    for (const std::size_t index : runs_to_detail(runs)) {
        const RunRecord whole = read_whole(runs[index].run_id);
        if (runs[index].is_condensed) runs[index] = summarise(whole);
        report.details.push_back(detail_of(whole));
    }
    report.runs = std::move(runs);
    return report;
}

Report make_report(std::span<const RunRecord> records) {
    std::vector<RunSummary> runs;
    HistoryBuilder history;
    for (const RunRecord& record : records) {
        runs.push_back(summarise(record));
        history.add(record);
    }
    return make_report(
        std::move(runs),
        [&](const std::string& id) {
            return *std::ranges::find(records, id, [](const RunRecord& record) { return record.run.run_id; });
        },
        history.finish());
}

}  // namespace rollcall::reports
