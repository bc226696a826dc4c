#include "login/matrix/matrix_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "judge/faults.hpp"
#include "login/matrix/resume.hpp"
#include "store/check_writer.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"

namespace rollcall::matrix {
namespace {

constexpr std::size_t max_cases_named = 4;

std::vector<Finding> findings_on_hosts(const MatrixPlan& plan) {
    std::vector<Finding> findings;
    findings.reserve(plan.skipped.size());
    for (const auto& [host, verdict] : plan.skipped) {
        findings.push_back({std::max(verdict, Verdict::incomplete), -1, host,
                            fmt::format("{} failed its checks, and was left out (--skip-bad-hosts).", host)});
    }
    return findings;
}

std::string_view describe_failure(Verdict verdict) {
    if (verdict == Verdict::slow) return "ran too slowly";
    if (verdict == Verdict::incomplete) return "did not test all that was asked";
    if (verdict == Verdict::hung) return "hung";
    return verdict == Verdict::corrupt ? "gave wrong data" : "failed";
}

/// The matrix's record repeats the cases' outcomes, so that it can be understood without their runs.
std::vector<Finding> findings_on_cases(const Matrix& matrix, const reports::MatrixSummary& summary) {
    std::map<Verdict, std::vector<std::string>, std::greater<>> ended;
    std::size_t left = 0;
    for (std::size_t nth = 0; nth < summary.cases.size(); ++nth) {
        const reports::MatrixLine& line = summary.cases[nth];
        if (!line.is_finished) ++left;
        if (line.is_finished && !reports::is_good(line.verdict))
            ended[line.verdict].push_back(matrix.cases[nth].description);
    }
    std::vector<Finding> findings;
    if (summary.preflight && !reports::is_good(*summary.preflight)) {
        findings.push_back({*summary.preflight, -1, "", "the preflight did not pass. See its findings in the report."});
    }
    for (const auto& [verdict, names] : ended) {
        findings.push_back({verdict, -1, "",
                            fmt::format("{} {} ({}). See each case's findings in the report.",
                                        list_of(names, max_cases_named), describe_failure(verdict), name_of(verdict))});
    }
    if (left > 0) {
        findings.push_back({Verdict::incomplete, -1, "",
                            fmt::format("{} of {} did not finish. To run the rest, add --resume.", left,
                                        count_of(matrix.cases.size(), "case"))});
    }
    return findings;
}

/// A preflight can find a host faulty, but only the cases can clear one.
std::vector<HostResult> host_results_over(const MatrixPlan& plan, const reports::MatrixSummary& summary,
                                          const std::vector<RunRecord>& runs) {
    std::vector<std::vector<HostResult>> results;
    for (const RunRecord& run : runs) {
        if (run.run.verdict == Verdict::skipped) continue;
        const bool is_replaced = std::ranges::count(summary.repeated, run.run.run_id) > 0;
        const bool is_preflight = matrix_link_in(run.facts).value_or(MatrixLink{}).number == MatrixLink::preflight;
        std::erase_if(results.emplace_back(host_results_of(run)), [&](const HostResult& result) {
            const bool was_skipped = plan.skipped.contains(result.node_name()) || plan.skipped.contains(result.host);
            if (result.status == HostResult::good) return is_preflight;
            return is_replaced && !was_skipped;
        });
        if (!is_preflight && !is_replaced && run.run.hosts == 0)
            results.push_back(untested_hosts(plan.hosts, "a case could not start"));
    }
    if (!std::ranges::all_of(summary.cases, &reports::MatrixLine::is_finished))
        results.push_back(untested_hosts(plan.hosts, "the matrix did not finish"));
    return combine_host_results(plan.hosts, results);
}

RunRecord first_record_of(const MatrixPlan& plan, std::string_view program, const std::string& run_id) {
    return {.run = {.run_id = run_id,
                    .test = std::string(matrix_test),
                    .hosts = static_cast<std::int32_t>(plan.hosts.size()),
                    .started = utc_now(),
                    .program = std::string(program),
                    .version = std::string(version())},
            .facts = matrix_plan_facts(plan)};
}

}  // namespace

MatrixState::MatrixState(std::filesystem::path file, RunRecord own)
    : file_(std::move(file)), matrix_record_(std::move(own)), plan_(matrix_plan_in(matrix_record_.facts)) {}

MatrixState MatrixState::begin(const std::filesystem::path& file, const MatrixPlan& plan) {
    MatrixState state(file, first_record_of(plan, "rollcall matrix", new_run_id()));
    state.checkpoint();
    if (!state.store_error_.empty()) throw UsageError(state.store_error_);
    return state;
}

MatrixState MatrixState::begin_check(const std::optional<std::filesystem::path>& file, const MatrixPlan& plan,
                                     const std::string& run_id) {
    MatrixState state({}, first_record_of(plan, check_program, run_id));
    state.set_host_results(combine_host_results(plan.hosts, {}));
    try {
        if (file) state.check_writer_ = std::make_shared<CheckWriter>(*file, state.matrix_record_);
    } catch (const Failure& failure) {
        throw UsageError(failure.what());
    }
    state.checkpoint();
    return state;
}

MatrixState MatrixState::resume(const std::filesystem::path& file, const MatrixPlan& plan) {
    const auto refuse_file = [&](const std::string& why) {
        return UsageError(
            fmt::format("cannot resume {}: {}. To start a new matrix, leave out --resume.", file.string(), why));
    };
    require_appendable(file);
    ResultsReader reader(file);
    std::vector<RunRecord> records;
    records.reserve(reader.size());
    for (std::size_t i = 0; i < reader.size(); ++i) records.push_back(reader.record(i, Timings::read));
    const auto is_a_matrix = [](const RunRecord& record) { return record.run.test == matrix_test; };
    if (std::ranges::count_if(records, is_a_matrix) != 1) throw refuse_file("it does not hold exactly one matrix");

    MatrixState state(file, *std::ranges::find_if(records, is_a_matrix));
    if (const std::string why = first_difference(state.plan_, plan); !why.empty()) throw refuse_file(why);
    for (RunRecord& record : records) {
        const std::optional<MatrixLink> part = matrix_link_in(record.facts);
        if (!part || part->matrix_id != state.matrix_record_.run.run_id) continue;
        state.summaries_.push_back(reports::summarise(record));
        state.runs_.push_back(std::move(record));
    }
    state.stored_runs_ = state.runs_.size();
    return state;
}

reports::MatrixSummary MatrixState::summary() const { return reports::summarise_matrix(matrix_record_, summaries_); }

reports::Report MatrixState::report() const {
    std::vector<RunRecord> all = runs_;
    all.push_back(matrix_record_);
    return reports::make_report(all);
}

std::filesystem::path MatrixState::whole_runs() const {
    return check_writer_ ? check_writer_->whole_runs() : std::filesystem::path();
}

void MatrixState::note(const std::string& text) {
    if (std::ranges::count(plan_.notes, text) == 0) plan_.notes.push_back(text);
}

void MatrixState::skip_host(const std::string& host, Verdict verdict) { plan_.skipped[host] = verdict; }

void MatrixState::checkpoint() {
    matrix_record_.run.finished.clear();
    judge({{Verdict::incomplete, -1, "",
            is_check(run())
                ? "the check is still running, or was killed."
                : "the matrix is still running, or was killed. If it was killed, add --resume to continue."}});
    store(true);
}

const reports::RunSummary& MatrixState::add(RunRecord record, std::size_t number, bool was_interrupted) {
    std::ranges::copy(matrix_link_facts({matrix_record_.run.run_id, number, was_interrupted}),
                      std::back_inserter(record.facts));
    summaries_.push_back(reports::summarise(record));
    if (check_writer_) {
        check_writer_->add_stage(std::move(record));
    } else if (!is_check(run())) {
        runs_.push_back(std::move(record));
        store(false);
    }
    return summaries_.back();
}

void MatrixState::close(const Matrix& matrix, const std::vector<Finding>& stop_reasons) {
    const reports::MatrixSummary so_far = summary();
    if (matrix_record_.run.finished.empty() && std::ranges::all_of(so_far.cases, &reports::MatrixLine::is_finished)) {
        matrix_record_.run.finished = utc_now();
    }
    std::vector<Finding> findings = stop_reasons;
    std::ranges::copy(findings_on_cases(matrix, so_far), std::back_inserter(findings));
    conclude(std::move(findings));
}

void MatrixState::close_check(std::vector<Finding> findings) {
    matrix_record_.run.finished = utc_now();
    conclude(std::move(findings));
}

void MatrixState::conclude(std::vector<Finding> findings) {
    judge(findings);
    store(true);
    if (store_error_.empty()) return;
    findings.push_back({Verdict::incomplete, -1, "", store_error_});
    judge(findings);
}

void MatrixState::judge(std::vector<Finding> findings) {
    matrix_record_.facts = matrix_plan_facts(plan_);
    // With this tag, a filter that selects the matrix's runs also selects its record, which lists the cases never run.
    matrix_record_.facts.push_back({"", std::string(Fact::tag_prefix) + "matrix", plan_.name});
    matrix_record_.findings = findings_on_hosts(plan_);
    std::ranges::move(findings, std::back_inserter(matrix_record_.findings));
    matrix_record_.run.verdict = verdict_of(matrix_record_.findings);
    // Only all cases together tell PASS from SKIPPED.
    if (matrix_record_.findings.empty()) matrix_record_.run.verdict = summary().verdict;
    if (!is_check(run())) matrix_record_.host_results = host_results_over(plan_, summary(), runs_);
}

// The runs go first: the file must never say that the matrix passed while it lacks one.
void MatrixState::store(bool with_matrix_record) {
    try {
        if (check_writer_ && run().finished.empty()) check_writer_->checkpoint(matrix_record_);
        if (check_writer_ && !run().finished.empty()) check_writer_->publish(matrix_record_);
        if (is_check(run())) return;
        if (stored_runs_ < runs_.size()) {
            store_runs(file_, {runs_.begin() + static_cast<std::ptrdiff_t>(stored_runs_), runs_.end()});
        }
        stored_runs_ = runs_.size();
        if (with_matrix_record || !store_error_.empty()) store_latest(file_, matrix_record_);
        store_error_.clear();
    } catch (const Failure& failure) {
        store_error_ = failure.what();
    }
}

}  // namespace rollcall::matrix
