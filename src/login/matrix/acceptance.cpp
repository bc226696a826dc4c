#include "login/matrix/acceptance.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/host_names.hpp"
#include "core/text.hpp"
#include "login/matrix/nic_limits.hpp"
#include "report/model/wording.hpp"

namespace rollcall::matrix {
namespace {

constexpr std::size_t most_findings_said = 10;

void drop_skipped(Cluster& cluster, const MatrixPlan& plan) {
    std::erase_if(cluster.machines, [&](const Machine& machine) { return plan.skipped.contains(machine.name); });
}

std::string heading_of(const Matrix& matrix, std::size_t nth) {
    return fmt::format("[{}/{}] {}", nth + 1, matrix.cases.size(), describe(matrix.cases[nth].planned));
}

std::string outcome_text(const reports::MatrixLine& line) {
    std::string text(name_of(line.verdict));
    if (line.busbw) text += ", " + reports::rate_text(*line.busbw);
    if (line.limit) text += fmt::format(" (limit {:g})", *line.limit);
    return text;
}

/// A failure is never put down to the signal, or a second try could hide it.
bool was_interrupted(const JobOutcome& outcome) {
    return outcome.record.run.verdict == Verdict::incomplete && (outcome.signal != 0 || outcome.exit_code > 128);
}

/// The kill itself takes ranks away, and the others then report those as gone.
bool outlasts_a_kill(const Run& run) {
    return run.verdict == Verdict::corrupt || (run.verdict < Verdict::incomplete && !run.finished.empty());
}

class Acceptance {
public:
    Acceptance(const Matrix& matrix, Cluster cluster, const Policy& policy, const Site& site, Ledger& ledger)
        : matrix_(matrix), cluster_(std::move(cluster)), policy_(policy), site_(site), ledger_(ledger) {}

    int run() {
        const bool is_done = std::ranges::all_of(ledger_.summary().cases, &reports::MatrixLine::is_finished);
        if (is_done)
            site_.warn(fmt::format("nothing is left to run: these are the results of {}.",
                                   reports::date_text(ledger_.run().started)));
        if (is_done || get_ready()) {
            const std::vector<reports::MatrixLine> before = ledger_.summary().cases;
            for (std::size_t nth = 0; nth < before.size() && !is_stopped(); ++nth) {
                if (before[nth].is_finished) {
                    site_.say(fmt::format("{}: {}, from before", heading_of(matrix_, nth), outcome_text(before[nth])));
                } else {
                    run_case(nth);
                }
            }
        }
        const bool is_cut =
            is_stopped() && !std::ranges::all_of(ledger_.summary().cases, &reports::MatrixLine::is_finished);
        if (is_cut) stoppage_.push_back({Verdict::incomplete, -1, "", fmt::format("ended by signal {}.", signal_)});
        ledger_.close(stoppage_);
        return exit_code(ledger_.summary().verdict, is_cut ? signal_ : 0);
    }

private:
    bool is_stopped() {
        if (signal_ == 0) signal_ = site_.signal();
        return signal_ != 0;
    }

    void note(const std::string& text) {
        if (text.empty()) return;
        ledger_.note(text);
        site_.warn(text);
    }

    void say_findings(std::vector<Finding> findings) {
        std::ranges::stable_sort(findings, std::greater{}, &Finding::kind);
        for (std::size_t nth = 0; nth < std::min(findings.size(), most_findings_said); ++nth) {
            site_.say("    " + findings[nth].text);
        }
        if (findings.size() > most_findings_said)
            site_.say(fmt::format("    and {} more", findings.size() - most_findings_said));
    }

    bool get_ready() {
        drop_skipped(cluster_, ledger_.plan());
        try {
            survey_ = site_.survey(cluster_, (policy_.has_preflight ? matrix_.preflight : matrix_.cases[0]).program);
        } catch (const Failure& failure) {
            stoppage_.push_back({Verdict::error, -1, "", failure.what()});
            return false;
        }
        site_.salvage(cluster_, survey_, [&](const RunRecord& record) { return keep_abandoned(record); });
        if (is_stopped() || !pass_survey() || (policy_.has_preflight && !pass_preflight())) return false;
        for (const std::string& text : nic_warnings(matrix_, cluster_, survey_, preflight_)) note(text);
        note(idle_hosts_warning(matrix_, cluster_));
        ledger_.checkpoint();
        return true;
    }

    bool keep_abandoned(RunRecord record) {
        const std::string name = tag_in(record.facts, "case");
        if (name.empty()) return true;  // a preflight, which is run again anyway
        const std::vector<reports::MatrixLine> lines = ledger_.summary().cases;
        for (std::size_t nth = 0; nth < lines.size(); ++nth) {
            const Case& each = matrix_.cases[nth];
            if (lines[nth].is_finished || describe(each.planned) != name) continue;
            const bool stands = outlasts_a_kill(record.run);
            hold_to_plan(record, each, place(matrix_, each, cluster_, survey_));
            ledger_.add(std::move(record), nth + 1, !stands);
            return ledger_.trouble().empty();
        }
        return false;
    }

    bool pass_survey() {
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
        stoppage_ = findings;
        return false;
    }

    /// One fault may hide another, so what is left after a skip is checked again.
    bool pass_preflight() {
        while (!is_stopped()) {
            const Placement placement = place_preflight(matrix_, cluster_);
            JobOutcome outcome = launch(matrix_.preflight, placement, MatrixLink::preflight);
            preflight_ = outcome.record;
            const Verdict verdict = preflight_.run.verdict;
            ledger_.add(preflight_, MatrixLink::preflight, was_interrupted(outcome));
            site_.say(fmt::format("preflight of {}: {}", count_of(cluster_.machines.size(), "host"), name_of(verdict)));
            say_findings(preflight_.findings);
            if (reports::is_good(verdict)) return true;
            if (is_stopped() || was_interrupted(outcome)) return false;
            const std::set<std::string> bad = hosts_blamed(preflight_.findings, cluster_, survey_);
            if (skip(bad, verdict)) continue;
            if (!bad.empty()) {
                stoppage_.push_back(
                    {verdict, -1, bad.size() == 1 ? *bad.begin() : "",
                     fmt::format("the preflight found fault with {}.", name_hosts({bad.begin(), bad.end()}))});
            }
            return false;
        }
        return false;
    }

    /// Returns whether it left the hosts out, which must leave some and lose some.
    bool skip(const std::set<std::string>& bad, Verdict verdict) {
        const bool can_help = !bad.empty() && bad.size() < cluster_.machines.size();
        if (!policy_.skips_bad_hosts) {
            if (can_help)
                site_.say(fmt::format("--skip-bad-hosts would go on without {}", name_hosts({bad.begin(), bad.end()})));
            return false;
        }
        if (!can_help) {
            site_.warn(
                fmt::format("--skip-bad-hosts cannot help: {}.",
                            bad.empty() ? "the fault is every host's, or no one host's" : "no host would be left"));
            return false;
        }
        for (const std::string& host : bad) ledger_.skip_host(host, verdict);
        ledger_.checkpoint();
        drop_skipped(cluster_, ledger_.plan());
        site_.say(fmt::format("going on without {}", name_hosts({bad.begin(), bad.end()})));
        return true;
    }

    JobOutcome launch(const Case& each, Placement placement, std::size_t number) {
        if (placement.problem.empty()) {
            try {
                JobOutcome outcome = site_.run(placement, survey_, number);
                if (signal_ == 0) signal_ = outcome.signal;
                hold_to_plan(outcome.record, each, placement);
                if (!outcome.record.run.run_id.empty()) return outcome;
                placement.problem = fmt::format("{}_test refused to start: {}", each.program, outcome.problem);
            } catch (const std::runtime_error& error) {
                placement.problem = error.what();
            }
        }
        return {.record = unstarted_record(placement)};
    }

    void run_case(std::size_t nth) {
        const Case& each = matrix_.cases[nth];
        const JobOutcome outcome = launch(each, place(matrix_, each, cluster_, survey_), nth + 1);
        const bool was_in_trouble = !ledger_.trouble().empty();
        const reports::RunSummary& run = ledger_.add(outcome.record, nth + 1, was_interrupted(outcome));
        site_.say(
            fmt::format("{}: {}", heading_of(matrix_, nth), outcome_text(reports::matrix_line(each.planned, &run))));
        say_findings(run.findings);
        if (!was_in_trouble && !ledger_.trouble().empty())
            site_.warn(ledger_.trouble() + " It is tried again after each case.");
    }

    const Matrix& matrix_;
    Cluster cluster_;
    const Policy& policy_;
    const Site& site_;
    Ledger& ledger_;
    Survey survey_;
    RunRecord preflight_;
    std::vector<Finding> stoppage_;
    int signal_ = 0;
};

}  // namespace

int run_matrix(const Matrix& matrix, Cluster cluster, const Policy& policy, const Site& site, Ledger& ledger) {
    return Acceptance(matrix, std::move(cluster), policy, site, ledger).run();
}

DryRun dry_run(const Matrix& matrix, Cluster cluster, const Policy& policy, const Ledger* earlier,
               const std::function<std::string(const Placement&)>& commands) {
    std::vector<reports::MatrixLine> before(matrix.cases.size());
    if (earlier != nullptr) {
        before = earlier->summary().cases;
        drop_skipped(cluster, earlier->plan());
    }
    DryRun dry;
    if (policy.has_preflight) dry.text = "# preflight\n" + commands(place_preflight(matrix, cluster));
    for (std::size_t nth = 0; nth < matrix.cases.size(); ++nth) {
        const Placement placement = place(matrix, matrix.cases[nth], cluster, {});
        dry.text += "# " + heading_of(matrix, nth);
        if (before[nth].is_finished) {
            dry.text += fmt::format(": {}, from before\n", outcome_text(before[nth]));
        } else if (placement.problem.empty()) {
            dry.text += "\n" + commands(placement);
        } else {
            dry.text += fmt::format(": ERROR: {}\n", placement.problem);
            dry.can_all_start = false;
        }
    }
    return dry;
}

}  // namespace rollcall::matrix
