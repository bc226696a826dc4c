#include "login/matrix/matrix_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/blamed_parts.hpp"
#include "core/fold_findings.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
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
            if (!before_[nth_].is_finished) return Launch{nth_ + 1, each, place_case(matrix_, each, cluster_, survey_)};
            actions_.print_line(fmt::format("{}: {}, from the earlier attempt", heading_of(matrix_, nth_),
                                            outcome_text(before_[nth_])));
        }
        return std::nullopt;
    }

    void take(const Launch& launch, JobOutcome outcome) override {
        if (launch.number == MatrixLink::preflight) {
            take_preflight(outcome);
        } else {
            take_case(outcome);
        }
    }

    int close(int signal) override {
        const bool is_cut =
            signal != 0 && !std::ranges::all_of(state_.summary().cases, &reports::MatrixLine::is_finished);
        if (is_cut)
            stop_reasons_.push_back({Verdict::incomplete, -1, "", fmt::format("signal {} ended the matrix.", signal)});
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
        note(idle_hosts_warning(matrix_, cluster_));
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
            const bool is_valid = is_valid_after_kill(record.run);
            fail_unless_as_planned(record, each, place_case(matrix_, each, cluster_, survey_));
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

    void take_case(const JobOutcome& outcome) {
        const std::size_t nth = nth_++;
        const Case& each = matrix_.cases[nth];
        const bool had_store_error = !state_.store_error().empty();
        const reports::RunSummary& run = state_.add(outcome.record, nth + 1, was_interrupted(outcome));
        actions_.print_line(
            fmt::format("{}: {}", heading_of(matrix_, nth), outcome_text(reports::matrix_line(each.planned, &run))));
        print_findings(run.findings);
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
    std::vector<reports::MatrixLine> before_;  ///< the cases as an earlier attempt left them
    std::size_t nth_ = 0;                      ///< the case that runs now or next
};

}  // namespace

int run_matrix(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixActions& actions,
               MatrixState& state) {
    AcceptancePolicy acceptance(matrix, std::move(cluster), policy, actions, state);
    return run_launches(acceptance, actions);
}

DryRun dry_run(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixState* earlier,
               const std::function<std::string(const PlacedCase&)>& commands) {
    std::vector<reports::MatrixLine> before(matrix.cases.size());
    if (earlier != nullptr) {
        before = earlier->summary().cases;
        drop_skipped(cluster, earlier->plan());
    }
    DryRun dry;
    if (policy.has_preflight) dry.text = "# preflight\n" + commands(place_preflight(matrix, cluster));
    for (std::size_t nth = 0; nth < matrix.cases.size(); ++nth) {
        const PlacedCase placed = place_case(matrix, matrix.cases[nth], cluster, {});
        dry.text += "# " + heading_of(matrix, nth);
        if (before[nth].is_finished) {
            dry.text += fmt::format(": {}, from the earlier attempt\n", outcome_text(before[nth]));
        } else if (placed.problem.empty()) {
            dry.text += "\n" + commands(placed);
        } else {
            dry.text += fmt::format(": ERROR: {}\n", placed.problem);
            dry.can_all_start = false;
        }
    }
    return dry;
}

}  // namespace rollcall::matrix
