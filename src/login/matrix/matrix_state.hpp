#pragma once

#include <filesystem>
#include <memory>

#include "login/matrix/cases.hpp"
#include "report/model/report.hpp"

namespace rollcall {
class CheckWriter;
}

namespace rollcall::matrix {

/// A matrix's own record and its runs, kept in step with a results file. They stay in memory too, so that a write that
/// fails can be tried again. The runs of a check are handed to a `CheckWriter` instead.
class MatrixState {
public:
    /// Stores the plan. Throws UsageError.
    static MatrixState begin(const std::filesystem::path& file, const MatrixPlan& plan);
    /// Throws UsageError unless the file holds the same plan.
    static MatrixState resume(const std::filesystem::path& file, const MatrixPlan& plan);
    /// `file` may hold other runs, and is empty to store nothing. Throws UsageError.
    static MatrixState begin_check(const std::optional<std::filesystem::path>& file, const MatrixPlan& plan,
                                   const std::string& run_id);

    const MatrixPlan& plan() const { return plan_; }
    const Run& run() const { return matrix_record_.run; }
    reports::MatrixSummary summary() const;
    reports::Report report() const;
    /// Why the last write to the file failed, or "".
    const std::string& store_error() const { return store_error_; }
    /// The folder for the figures that a large check keeps out of its file, or "".
    std::filesystem::path whole_runs() const;

    /// These four are stored by the next `checkpoint`.
    void note(const std::string& text);
    void skip_host(const std::string& host, Verdict verdict);
    /// For a check. Those of a matrix follow from its runs.
    void set_host_results(std::vector<HostResult> results) { matrix_record_.host_results = std::move(results); }
    /// Takes the later cases out of the plan.
    void keep_cases(std::size_t count) { plan_.cases.resize(count); }
    /// Stores the matrix as unfinished, so that the file is right if the process is killed.
    void checkpoint();

    const reports::RunSummary& add(RunRecord record, std::size_t number, bool was_interrupted);

    /// Stores the verdict. `stop_reasons` says why cases did not run, if any did not.
    void close(const Matrix& matrix, const std::vector<Finding>& stop_reasons);
    /// The same for a check, which words its own findings.
    void close_check(std::vector<Finding> findings);

private:
    MatrixState(std::filesystem::path file, RunRecord own);
    void judge(std::vector<Finding> findings);
    void conclude(std::vector<Finding> findings);
    void store(bool with_matrix_record);

    std::filesystem::path file_;
    RunRecord matrix_record_;
    MatrixPlan plan_;
    std::vector<RunRecord> runs_;
    std::vector<reports::RunSummary> summaries_;  ///< one for each run
    std::shared_ptr<CheckWriter> check_writer_;
    std::size_t stored_runs_ = 0;
    std::string store_error_;
};

}  // namespace rollcall::matrix
