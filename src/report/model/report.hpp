#pragma once

#include <functional>
#include <span>

#include "report/model/faults.hpp"
#include "report/model/host_case.hpp"
#include "report/model/matrix.hpp"
#include "report/model/output.hpp"
#include "report/model/run_detail.hpp"
#include "report/model/run_summary.hpp"

// `make_report` turns records into a `Report`. Every output format is made from the `Report` alone.

namespace rollcall::reports {

struct TrendPoint {
    std::string run_id;
    std::string started;
    Verdict verdict = Verdict::incomplete;
    JudgedFigure judged;  ///< in a split job, the worst group's

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("started", self.started);
        visit("verdict", self.verdict);
        visit("check", self.judged);
    }
};

/// One figure of one case at one size, over runs of one shape.
struct Trend {
    Shape shape;
    std::string dtype;
    std::string op;
    std::int32_t root = -1;
    std::string figure;  ///< `busbw`, `latency_us`, a replay's `step_us`, or the slowest GPU's `rate`
    std::uint64_t bytes = 0;
    std::vector<TrendPoint> points;  ///< the oldest first
    std::optional<BurnWork> burn;    ///< of a `rate`: the work, as the latest run did it
    std::string digest;              ///< of a `step_us`: that of the workload

    static void fields(auto& self, auto&& visit) {
        visit("shape", self.shape);
        visit("dtype", self.dtype);
        visit("op", self.op);
        visit("root", self.root);
        visit("figure", self.figure);
        visit("bytes", self.bytes);
        visit("points", self.points);
        visit("burn", self.burn);
        visit("digest", self.digest);
    }
};

struct Report {
    std::string source;   ///< the results file's name
    std::string filters;  ///< the filters that selected the runs; empty for none
    Verdict verdict = Verdict::incomplete;
    std::vector<ReportedFault> faults;
    std::vector<OtherFinding> findings;
    History history;
    std::optional<HostCase> host;  ///< only in the report of one host
    std::vector<MatrixSummary> matrices;
    std::vector<RunSummary> runs;    ///< newest first, without the matrices' own records
    std::vector<Trend> trends;       ///< those with the latest runs come first, and those of `burn_test` last
    std::vector<RunDetail> details;  ///< for the runs that `select_runs` picks

    static void fields(auto& self, auto&& visit) {
        visit("source", self.source);
        visit("filters", self.filters);
        visit("verdict", self.verdict);
        visit("faults", self.faults);
        visit("findings", self.findings);
        visit("history", self.history);
        visit("host", self.host);
        visit("matrices", self.matrices);
        visit("runs", self.runs);
        visit("trends", self.trends);
        visit("details", self.details);
    }
};

constexpr std::size_t max_detailed_runs = 16;

/// Returns up to `max_count` indices into `runs`, in ascending order. `runs` must be newest first. The latest run of
/// each shape is preferred, then runs that did not pass, then newer runs.
std::vector<std::size_t> select_runs(const std::vector<RunSummary>& runs, std::size_t max_count,
                                     const std::function<bool(const RunSummary&)>& is_left_out = {});

/// `runs` must be in the order that they were stored.
void sort_newest_first(std::vector<RunSummary>& runs);

/// `runs` are in the order that they were stored. `read_whole` loads, by id, the few runs that are shown in full, so
/// that a year of runs need not be in memory. `history` is that of the same runs.
Report make_report(std::vector<RunSummary> runs, const std::function<RunRecord(const std::string&)>& read_whole,
                   History history = {});
Report make_report(std::span<const RunRecord> records);

std::string format_html(const Report& report);
std::string format_markdown(const Report& report);
std::string format_json(const Report& report);

}  // namespace rollcall::reports
