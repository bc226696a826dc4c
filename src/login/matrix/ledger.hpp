#pragma once

#include <filesystem>

#include "report/model/report.hpp"

namespace rollcall::matrix {

/// A matrix's own record and its runs, kept in step with a results file. They are held in memory too, so that a full
/// disk loses nothing that a later attempt to store can save.
class Ledger {
public:
    /// Stores the plan. Throws UsageError.
    static Ledger begin(const std::filesystem::path& file, const MatrixPlan& plan);
    /// Throws UsageError unless the file holds the same plan.
    static Ledger resume(const std::filesystem::path& file, const MatrixPlan& plan);

    const MatrixPlan& plan() const { return plan_; }
    const Run& run() const { return own_.run; }
    reports::MatrixSummary summary() const;
    reports::Report report() const;
    /// Why the file is behind, or "".
    const std::string& trouble() const { return trouble_; }

    /// Returns whether it is new. It is stored by the next `checkpoint`, as is the next.
    bool note(const std::string& text);
    void skip_host(const std::string& host, Verdict verdict);
    /// Stores the matrix as unfinished, which is what a kill then leaves.
    void checkpoint();

    const reports::RunSummary& add(RunRecord record, std::size_t number, bool was_interrupted);

    /// Stores the verdict. `stoppage` says why cases were left, if any were.
    void close(const std::vector<Finding>& stoppage);

private:
    Ledger(std::filesystem::path file, RunRecord own);
    void judge(std::vector<Finding> findings);
    void store(bool with_own);

    std::filesystem::path file_;
    RunRecord own_;
    MatrixPlan plan_;
    std::vector<RunRecord> runs_;
    std::vector<reports::RunSummary> summaries_;  ///< of those
    std::size_t stored_runs_ = 0;
    std::string trouble_;
};

}  // namespace rollcall::matrix
