#pragma once

#include <span>

#include "report/model/run_summary.hpp"

// A matrix's plan, with the result of each case. The names in `fields` are keys of the JSON report.

namespace rollcall::reports {

struct MatrixLine {
    std::string layout;
    std::string test;
    std::string variant;
    std::uint64_t bytes = 0;
    std::optional<double> busbw;  ///< the lowest over the types, ops, roots and groups of its runs
    std::optional<double> limit;
    LimitStatus status = LimitStatus::no_limit;
    Verdict verdict = Verdict::incomplete;
    bool is_finished = false;  ///< its last run was not interrupted, and left no host waiting
    std::string run_id;        ///< of the first run with the case's most severe verdict; empty when it has no run
    Coverage coverage;

    static void fields(auto& self, auto&& visit) {
        visit("layout", self.layout);
        visit("test", self.test);
        visit("variant", self.variant);
        visit("bytes", self.bytes);
        visit("busbw", self.busbw);
        visit("limit", self.limit);
        visit("standing", self.status);
        visit("verdict", self.verdict);
        visit("is_finished", self.is_finished);
        visit("run_id", self.run_id);
        visit("uncovered_hosts", self.coverage.uncovered);
    }
};

struct MatrixSummary {
    std::string name;
    std::string run_id;
    Verdict verdict = Verdict::incomplete;  ///< the most severe of the matrix, its cases and its latest preflight
    std::vector<std::string> hosts;
    std::optional<Verdict> preflight;
    std::vector<MatrixLine> cases;
    std::vector<Finding> findings;
    std::vector<std::string> notes;
    std::vector<std::string> repeated;  ///< the ids of runs that a later run replaced
    bool is_check = false;

    static void fields(auto& self, auto&& visit) {
        visit("name", self.name);
        visit("run_id", self.run_id);
        visit("verdict", self.verdict);
        visit("hosts", self.hosts);
        visit("preflight", self.preflight);
        visit("cases", self.cases);
        visit("findings", self.findings);
        visit("notes", self.notes);
        visit("repeated", self.repeated);
        visit("is_check", self.is_check);
    }
};

/// `runs` are in the order in which they were stored, and may include runs from outside this matrix. A later run
/// replaces only a preflight or an interrupted case.
MatrixSummary summarise_matrix(const RunRecord& matrix, std::span<const RunSummary> runs);

/// The verdict and the figures of one run, which may be null, without any coverage./// `matrix` must have its `plan`.
MatrixSummary summarise_matrix(const RunSummary& matrix, std::span<const RunSummary> runs);

MatrixLine matrix_line(const PlannedCase& planned, const RunSummary* run);

}  // namespace rollcall::reports
