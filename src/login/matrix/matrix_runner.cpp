#include "login/matrix/matrix_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/blamed_parts.hpp"
#include "core/fold_findings.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "login/matrix/case_tuning.hpp"
#include "login/matrix/coverage.hpp"
#include "login/matrix/nic_limits.hpp"
#include "report/model/wording.hpp"

namespace rollcall::matrix {
namespace {

constexpr std::size_t max_findings_printed = 10;

void drop_skipped(Cluster& cluster, const MatrixPlan& plan) {
    std::erase_if(cluster.hosts, [&](const HostSpec& host) { return plan.skipped.contains(host.name); });
}

std::string heading_of(const Matrix& matrix, std::size_t nth) {
    return fmt::format("[{}/{}] {}", nth + 1, matrix.cases.size(), matrix.cases[nth].description);
}

std::string outcome_text(const reports::MatrixLine& line) {
    std::string text(name_of(line.verdict));
    if (line.busbw) text += ", " + reports::rate_text(*line.busbw);
    if (line.limit) text += fmt::format(" (limit {:g} GB/s)", *line.limit);
    return text;
}

/// Only INCOMPLETE counts as interrupted. Otherwise a second attempt could hide a real failure.
bool was_interrupted(const JobOutcome& outcome) {
    return outcome.record.run.verdict == Verdict::incomplete && (outcome.signal != 0 || outcome.exit_code > 128);
}

/// HUNG and ERROR may be the result of the kill itself, because the other ranks report the killed ones as lost.
bool is_valid_after_kill(const Run& run) {
    return run.verdict == Verdict::corrupt || (run.verdict < Verdict::incomplete && !run.finished.empty());
}

/// Runs the cases in order. Only the preflight can leave a host out.
class AcceptancePolicy final : public LaunchPolicy {
public:
    AcceptancePolicy(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixActions& actions,
                     MatrixState& state)
        : matrix_(matrix), cluster_(std::move(cluster)), policy_(policy), actions_(actions), state_(state) {}

    const Survey& begin() override {
        before_ = state_.summary().cases;
        if (std::ranges::all_of(before_, &reports::MatrixLine::is_finished)) {
            actions_.warn(fmt::format(
                "every case has run already, so these are the results of {}. To run them again, leave out --resume.",
                reports::date_text(state_.run().started)));
            step_ = Step::cases;
        } else if (reach_hosts()) {
            before_ = state_.summary().cases;  // with the runs that were fetched
            step_ = Step::preflight;
            if (!policy_.has_preflight) begin_cases();
        }
        return survey_;
    }

    std::optional<Launch> next() override {
        if (step_ == Step::preflight)
            return Launch{MatrixLink::preflight, matrix_.preflight, place_preflight(matrix_, cluster_)};
        for (; step_ == Step::cases && nth_ < before_.size(); ++nth_) {
            const Case& each = matrix_.cases[nth_];
            const Coverage& so_far = before_[nth_].coverage;
            if (!before_[nth_].is_finished)
                return Launch{nth_ + 1, each, place_case(matrix_, each, cluster_, survey_, so_far)};
            actions_.print_line(fmt::format("{}: {}, from the earlier attempt", heading_of(matrix_, nth_),
                                            outcome_text(before_[nth_])));
            print_uncovered(so_far);
        }
        return std::nullopt;
    }

    void take(const Launch& launch, JobOutcome outcome) override {
        if (launch.number == MatrixLink::preflight) {
            take_preflight(outcome);
        } else {
            take_case(launch.placed, outcome);
        }
    }

    int close(int signal) override {
        const bool is_cut =
            signal != 0 && !std::ranges::all_of(state_.summary().cases, &reports::MatrixLine::is_finished);
        if (is_cut)
            stop_reasons_.push_back({Verdict::incomplete, -1, "", fmt::format("signal {} ended the matrix.", signal)});
        if (is_cut && has_case_begun_) print_uncovered(state_.summary().cases[nth_].coverage);
        state_.close(matrix_, stop_reasons_);
        return exit_code(state_.summary().verdict, is_cut ? signal : 0);
    }

private:
    enum class Step { stopped, preflight, cases };

    void note(const std::string& text) {
        if (text.empty()) return;
        state_.note(text);
        actions_.warn(text);
    }

    void print_findings(std::vector<Finding> findings) {
        findings = fold_findings(findings);
        std::ranges::stable_sort(findings, std::greater{}, &Finding::kind);
        PartLines part_lines;
        for (std::size_t nth = 0; nth < std::min(findings.size(), max_findings_printed); ++nth) {
            actions_.print_line("    " + findings[nth].text);
            for (const std::string& line : part_lines.for_finding(findings[nth])) actions_.print_line("      " + line);
        }
        if (findings.size() > max_findings_printed)
            actions_.print_line(fmt::format("    and {} more", findings.size() - max_findings_printed));
    }

    void print_uncovered(const Coverage& coverage) {
        if (!coverage.uncovered.empty()) actions_.print_line("    Not covered: " + name_hosts(coverage.uncovered));
    }

    bool reach_hosts() {
        drop_skipped(cluster_, state_.plan());
        try {
            survey_ = actions_.survey(cluster_, (policy_.has_preflight ? matrix_.preflight : matrix_.cases[0]).program);
        } catch (const Failure& failure) {
            stop_reasons_.push_back({Verdict::error, -1, "", failure.what()});
            return false;
        }
        actions_.fetch_abandoned(cluster_, survey_, [&](const RunRecord& record) { return store_abandoned(record); });
        return actions_.signal() == 0 && handle_unreachable_hosts();
    }

    void begin_cases() {
        for (const std::string& text : nic_warnings(matrix_, cluster_, survey_, preflight_)) note(text);
        note(uncompared_groups_warning(matrix_, cluster_));
        state_.checkpoint();
        step_ = Step::cases;
    }

    bool store_abandoned(RunRecord record) {
        const std::string name = tag_in(record.facts, "case");
        if (name.empty()) return true;  // a preflight, which is run again anyway
        const std::vector<reports::MatrixLine> lines = state_.summary().cases;
        for (std::size_t nth = 0; nth < lines.size(); ++nth) {
            const Case& each = matrix_.cases[nth];
            if (lines[nth].is_finished || describe(each.planned) != name) continue;
            PlacedCase placed = place_case(matrix_, each, cluster_, survey_, lines[nth].coverage);
            if (placed.job.tags[from_host_tag] != tag_in(record.facts, from_host_tag)) continue;
            // The killed attempt did not write the tuning file, so a case that tunes runs again.
            const bool is_valid =
                is_valid_after_kill(record.run) && (!each.tunes() || record.run.verdict == Verdict::corrupt);
            fail_unless_as_planned(record, each, placed);
            add_coverage(record, placed, state_.plan().hosts, survey_);
            state_.add(std::move(record), nth + 1, !is_valid);
            return state_.store_error().empty();
        }
        return false;
    }

    bool handle_unreachable_hosts() {
        const std::vector<Finding> findings = survey_findings(cluster_, survey_);
        if (findings.empty()) return true;
        std::set<std::string> bad;
        for (const HostReport& host : survey_.hosts) {
            if (!host.problem.empty()) bad.insert(host.name);
        }
        if (skip(bad, Verdict::error)) {
            for (const Finding& finding : findings) note(finding.text);
            return true;
        }
        stop_reasons_ = findings;
        return false;
    }

    /// One fault may hide another, so what is left after a skip is checked again.
    void take_preflight(const JobOutcome& outcome) {
        preflight_ = outcome.record;
        const Verdict verdict = preflight_.run.verdict;
        state_.add(preflight_, MatrixLink::preflight, was_interrupted(outcome));
        actions_.print_line(
            fmt::format("preflight of {}: {}", count_of(cluster_.hosts.size(), "host"), name_of(verdict)));
        print_findings(preflight_.findings);
        if (reports::is_good(verdict)) return begin_cases();
        step_ = Step::stopped;
        if (outcome.signal != 0 || actions_.signal() != 0 || was_interrupted(outcome)) return;
        const std::set<std::string> bad = faulty_hosts(preflight_.findings, cluster_, survey_);
        if (skip(bad, verdict)) {
            step_ = Step::preflight;
        } else if (!bad.empty()) {
            stop_reasons_.push_back(
                {verdict, -1, bad.size() == 1 ? *bad.begin() : "",
                 fmt::format("{} failed the preflight. Fix what the preflight found, or add --skip-bad-hosts.",
                             name_hosts({bad.begin(), bad.end()}))});
        }
    }

    /// Leaves the bad hosts out if that was asked for and at least one host remains. Returns whether it did.
    bool skip(const std::set<std::string>& bad, Verdict verdict) {
        const bool can_help = !bad.empty() && bad.size() < cluster_.hosts.size();
        if (!policy_.skips_bad_hosts) {
            if (can_help)
                actions_.print_line(
                    fmt::format("To continue without {}, add --skip-bad-hosts.", name_hosts({bad.begin(), bad.end()})));
            return false;
        }
        if (!can_help) {
            actions_.warn(fmt::format(
                "--skip-bad-hosts cannot help: {}.",
                bad.empty() ? "the fault is on all hosts, or is not tied to a host" : "no host would be left"));
            return false;
        }
        for (const std::string& host : bad) state_.skip_host(host, verdict);
        state_.checkpoint();
        drop_skipped(cluster_, state_.plan());
        actions_.print_line(fmt::format("Continuing without {}.", name_hosts({bad.begin(), bad.end()})));
        return true;
    }

    void take_case(const PlacedCase& placed, const JobOutcome& outcome) {
        const std::size_t nth = nth_;
        const Case& each = matrix_.cases[nth];
        const bool had_store_error = !state_.store_error().empty();
        const reports::RunSummary& run = state_.add(outcome.record, nth + 1, was_interrupted(outcome));
        actions_.print_line(fmt::format("{}{}: {}", heading_of(matrix_, nth), describe_groups(placed),
                                        outcome_text(reports::matrix_line(each.planned, &run))));
        print_findings(run.findings);
        for (const std::string& line : describe_tuning(each, outcome.record)) actions_.print_line("    " + line);
        const MatrixLink link = run.matrix_link.value_or(MatrixLink{});
        has_case_begun_ = !placed.waiting.empty() && !link.was_interrupted;
        if (has_case_begun_) {
            before_[nth].coverage = link.coverage.value_or(Coverage{});
        } else {
            print_uncovered(state_.summary().cases[nth_++].coverage);
        }
        if (!had_store_error && !state_.store_error().empty())
            actions_.warn(state_.store_error() + " Rollcall tries to store the results again after each case.");
    }

    const Matrix& matrix_;
    Cluster cluster_;
    const HostPolicy& policy_;
    const MatrixActions& actions_;
    MatrixState& state_;
    Survey survey_;
    RunRecord preflight_;
    std::vector<Finding> stop_reasons_;
    Step step_ = Step::stopped;
    std::vector<reports::MatrixLine> before_;  ///< the cases as an earlier attempt, or their last run, left them
    std::size_t nth_ = 0;                      ///< the case that runs now or next
    bool has_case_begun_ = false;              ///< that case has had a run, and needs another
};

}  // namespace

int run_matrix(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixActions& actions,
               MatrixState& state) {
    AcceptancePolicy acceptance(matrix, std::move(cluster), policy, actions, state);
    return run_launches(acceptance, actions, state.plan().hosts);
}

DryRun dry_run(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixState* earlier,
               const std::function<std::string(const PlacedCase&)>& commands) {
    const std::string first_host = cluster.hosts.front().name;
    std::vector<reports::MatrixLine> before(matrix.cases.size());
    if (earlier != nullptr) {
        before = earlier->summary().cases;
        drop_skipped(cluster, earlier->plan());
    }
    DryRun dry;
    const auto commands_of = [&](PlacedCase placed) {
        mark_first_host(placed, first_host);
        return commands(placed);
    };
    if (policy.has_preflight) dry.text = "# preflight\n" + commands_of(place_preflight(matrix, cluster));
    for (std::size_t nth = 0; nth < matrix.cases.size(); ++nth) {
        const std::string heading = "# " + heading_of(matrix, nth);
        if (before[nth].is_finished) {
            dry.text += fmt::format("{}: {}, from the earlier attempt\n", heading, outcome_text(before[nth]));
            continue;
        }
        Coverage so_far = before[nth].coverage;
        do {
            const PlacedCase placed = place_case(matrix, matrix.cases[nth], cluster, {}, so_far);
            dry.text += placed.problem.empty()
                            ? fmt::format("{}{}\n{}", heading, describe_groups(placed), commands_of(placed))
                            : fmt::format("{}: ERROR: {}\n", heading, placed.problem);
            dry.can_all_start &= placed.problem.empty();
            so_far.waiting = placed.waiting;
        } while (!so_far.waiting.empty());
    }
    return dry;
}

}  // namespace rollcall::matrix
