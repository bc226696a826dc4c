#pragma once

#include <optional>

#include "core/matrix_plan.hpp"
#include "core/records.hpp"
#include "judge/faults.hpp"
#include "report/model/burn_summary.hpp"
#include "report/model/replay_detail.hpp"

// What a report keeps of every run. The names in `fields` are keys of the JSON report, so they may only be added to.

namespace rollcall::reports {

enum class LimitStatus { no_limit, met, missed, not_judged };

/// The value in the JSON report: `no limit`, `held`, `missed` or `not judged`.
std::string_view name_of(LimitStatus status);

/// A measured value, its limit, and whether the limit was met.
struct JudgedFigure {
    std::uint64_t bytes = 0;  ///< 0 for an average
    double value = 0;
    std::optional<double> limit;
    LimitStatus status = LimitStatus::no_limit;

    static void fields(auto& self, auto&& visit) {
        visit("bytes", self.bytes);
        visit("value", self.value);
        visit("limit", self.limit);
        visit("standing", self.status);
    }
};

/// One type, op and root, of the job or of one group.
struct CaseSummary {
    std::string dtype;
    std::string op;
    std::int32_t root = -1;
    std::int32_t group = -1;  ///< -1 unless the job is split
    JudgedFigure busbw;       ///< of the slowest rank, at the largest size
    JudgedFigure latency_us;  ///< of the slowest rank, at the smallest
    std::int64_t wrong = Row::unchecked;

    bool has_fault() const {
        return busbw.status == LimitStatus::missed || latency_us.status == LimitStatus::missed || wrong > 0;
    }

    static void fields(auto& self, auto&& visit) {
        visit("dtype", self.dtype);
        visit("op", self.op);
        visit("root", self.root);
        visit("group", self.group);
        visit("busbw", self.busbw);
        visit("latency_us", self.latency_us);
        visit("wrong", self.wrong);
    }
};

/// The figure that NCCL_TESTS_MIN_BW judges.
struct SweepAverage {
    std::int32_t group = -1;
    JudgedFigure busbw;

    static void fields(auto& self, auto&& visit) {
        visit("group", self.group);
        visit("busbw", self.busbw);
    }
};

/// The test and the job's size and hardware. Only runs of the same shape are compared.
struct Shape {
    std::string test;
    std::string backend;
    std::int32_t ranks = 0;
    std::int32_t hosts = 0;
    std::string model;  ///< of the GPUs; several are joined by ` + `
    std::string split;
    std::string workload;  ///< the name of a replay's workload
    std::string load;      ///< the type of the products that ran beside it; empty for none

    static void fields(auto& self, auto&& visit) {
        visit("test", self.test);
        visit("backend", self.backend);
        visit("ranks", self.ranks);
        visit("hosts", self.hosts);
        visit("model", self.model);
        visit("split", self.split);
        visit("workload", self.workload);
        visit("load", self.load);
    }
    auto operator<=>(const Shape&) const = default;
};

struct RunSummary {
    std::string run_id;
    std::string started;
    Verdict verdict = Verdict::incomplete;
    Shape shape;
    std::vector<Finding> findings;
    std::vector<CaseSummary> cases;
    std::vector<SweepAverage> averages;
    LimitStatus baseline = LimitStatus::no_limit;  ///< of the whole sweep, against `--baseline`
    std::optional<MatrixLink> matrix_link;         ///< not in the JSON report, where the matrix lists its runs
    std::vector<BurnWork> burn;
    std::vector<Fault> faults;       ///< in the JSON report, only merged over all runs
    bool is_condensed = false;       ///< the figures of each rank were not read, so `burn` is empty
    bool is_check = false;           ///< not in the JSON report
    std::optional<MatrixPlan> plan;  ///< of a matrix; not in the JSON report
    std::optional<ReplaySummary> replay;

    bool is_load_test() const;

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("started", self.started);
        visit("verdict", self.verdict);
        visit("shape", self.shape);
        visit("findings", self.findings);
        visit("cases", self.cases);
        visit("averages", self.averages);
        visit("baseline", self.baseline);
        visit("burn", self.burn);
        visit("is_condensed", self.is_condensed);
        visit("replay", self.replay);
    }
};

/// Per-rank times are needed only for a split run. A limit counts as met or missed only if the recorded verdict and
/// findings agree.
RunSummary summarise(const RunRecord& record);

Shape shape_of(const RunRecord& record);

/// PASS or SKIPPED.
inline bool is_good(Verdict verdict) { return verdict <= Verdict::skipped; }

/// The sum of two counts of wrong elements, either of which may be unchecked.
std::int64_t add_wrong(std::int64_t one, std::int64_t other);

/// Each tag's name, without its prefix, and its value.
std::vector<std::pair<std::string, std::string>> tags_of(const RunRecord& record);

}  // namespace rollcall::reports
