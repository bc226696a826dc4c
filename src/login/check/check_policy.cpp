#include "login/check/check_policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/host_names.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "login/check/summary.hpp"
#include "login/launch/command_builder.hpp"

namespace rollcall::check {
namespace {

/// When a job is ended while it starts, the processes that are left report the others as lost.
void drop_blame_for_the_stop(RunRecord& record) {
    if (count_measured_rows(record) > 0) return;
    const auto dropped = std::erase_if(record.findings, [](const Finding& finding) {
        return finding.kind == Verdict::hung || (finding.kind == Verdict::error && finding.blamed.empty());
    });
    if (dropped == 0) return;
    set_host_statuses(record, {});
    record.findings.push_back({Verdict::incomplete, -1, "", "the job was ended while it was starting."});
    record.run.verdict = verdict_of(record.findings);
}

/// The faults themselves stay in the runs of the stages.
std::vector<Finding> findings_on_faulty_hosts(const std::vector<Fault>& faults) {
    std::map<Verdict, std::vector<std::string>, std::greater<>> hosts_with;
    std::set<std::string_view> seen;
    for (const Fault& fault : faults) {
        if (seen.insert(fault.host).second) hosts_with[fault.kind].push_back(fault.host);
    }
    std::vector<Finding> findings;
    findings.reserve(hosts_with.size());
    for (const auto& [kind, hosts] : hosts_with) {
        findings.push_back({kind, -1, "",
                            fmt::format("{} {} faulty ({}). The findings of the stages name the parts.",
                                        name_hosts(hosts), hosts.size() == 1 ? "is" : "are", name_of(kind))});
        // This tells a report that the finding only repeats the faults.
        findings.back().diagnosis.cause = Diagnosis::faulty_part;
    }
    return findings;
}

}  // namespace

CheckPolicy::CheckPolicy(CheckSetup setup, const HostFiles& host_files, const matrix::MatrixActions& actions,
                         matrix::MatrixState& state)
    : setup_(std::move(setup)),
      host_files_(host_files),
      actions_(actions),
      state_(state),
      triage_(setup_.cluster, setup_.survey, setup_.kinds, setup_.plan.tests()) {}

const Survey& CheckPolicy::begin() {
    std::vector<std::string> unusable;
    for (const HostReport& host : setup_.survey.hosts) {
        if (!host.problem.empty()) unusable.push_back(host.name);
    }
    print_set_aside(unusable, "untested, because no test can start there");
    if (std::ranges::count(setup_.kinds, "", &HostKind::missing_gpus) > 1)
        state_.note(
            "hosts with different GPUs were tested apart, so the network between them was not searched for faults.");
    checkpoint();
    return setup_.survey;
}

std::optional<matrix::Launch> CheckPolicy::next() {
    std::optional<Turn> turn = triage_.next();
    if (!turn || !has_time_for(*turn)) return std::nullopt;
    turn_ = std::move(*turn);
    turn_began_s_ = setup_.elapsed_s();
    Cluster cluster = setup_.cluster;
    cluster.hosts = turn_.hosts;
    const matrix::Matrix all = matrix_of(setup_.plan);
    matrix::Case each = case_of_stage(setup_.plan, turn_.stage, setup_.kinds[turn_.kind].gpus > 0, turn_began_s_);
    if (turn_.gpus_with_partner > 0) each.rank_layout.ranks_per_node = static_cast<int>(turn_.gpus_with_partner);
    matrix::PlacedCase placed =
        turn_.stage == preflight_stage ? place_preflight(all, cluster) : place_case(all, each, cluster, setup_.survey);
    return matrix::Launch{turn_.stage, each, std::move(placed)};
}

void CheckPolicy::take(const matrix::Launch& launch, JobOutcome outcome) {
    const double took_s = setup_.elapsed_s() - turn_began_s_;
    shortest_turn_s_ = shortest_turn_s_ > 0 ? std::min(shortest_turn_s_, took_s) : took_s;
    last_stage_ = std::max(last_stage_, turn_.stage);
    was_cut_ = outcome.was_cut;
    if (outcome.was_cut || outcome.signal != 0) drop_blame_for_the_stop(outcome.record);
    const TurnResult result = triage_.take(turn_, outcome);
    const Verdict verdict = outcome.record.run.verdict;
    actions_.print_line(
        fmt::format("[{}/{}] {}{} on {}{}: {} ({}{})", turn_.stage + 1, setup_.plan.stages.size(), launch.each.program,
                    turn_.is_repeat ? " again" : "", count_of(turn_.hosts.size(), "host"),
                    turn_.suspects.empty() ? "" : ", to examine " + name_hosts(turn_.suspects), name_of(verdict),
                    was_cut_ ? "cut by the time limit after " : "", time_text(took_s)));
    print_set_aside(result.faulty, "faulty");
    print_set_aside(result.untested, "untested");
    if (turn_.suspects.empty()) note_what_lacked_peers(outcome.record);
    // A repeat replaces a run that was only INCOMPLETE. Any other verdict stands.
    state_.add(std::move(outcome.record), turn_.stage, verdict == Verdict::incomplete && result.is_open);
    checkpoint();
}

int CheckPolicy::close(int signal) {
    const bool is_unfinished = triage_.next().has_value();
    if (!is_unfinished) {
        state_.keep_cases(last_stage_);
    } else if (signal != 0) {
        triage_.stop(fmt::format("signal {}", signal), "Run the check again.");
    } else {
        triage_.stop("the time limit",
                     fmt::format("Raise --time-limit, which was {}.", time_text(setup_.plan.time_limit_s)));
    }
    for (const auto& [turn, note] : notes_) state_.note(note);

    CheckSummary summary{.run_id = state_.run().run_id,
                         .hosts = triage_.host_results(),
                         .faults = triage_.faults(),
                         .findings = triage_.open_findings(),
                         .notes = state_.plan().notes};
    try {
        host_files_.write_results(summary.hosts);
    } catch (const Failure& failure) {
        summary.findings.push_back({Verdict::incomplete, -1, "", failure.what()});
    }
    std::vector<Finding> stored = findings_on_faulty_hosts(summary.faults);
    stored.insert(stored.end(), summary.findings.begin(), summary.findings.end());
    state_.set_host_results(summary.hosts);
    state_.close_check(std::move(stored));
    if (!state_.store_error().empty()) summary.findings.push_back({Verdict::incomplete, -1, "", state_.store_error()});
    summary.verdict = state_.run().verdict;
    for (const std::string& line : summary_lines(summary)) actions_.print_line(line);
    return exit_code(summary.verdict, is_unfinished ? signal : 0);
}

/// A stage that cannot even start in the time that is left would only delay the summary.
bool CheckPolicy::has_time_for(const Turn& turn) const {
    const double needed_s = std::min(shortest_turn_s_, setup_.plan.stages[turn.stage].expected_s);
    return !was_cut_ && setup_.elapsed_s() + needed_s < setup_.plan.stop_s;
}

void CheckPolicy::print_set_aside(const std::vector<std::string>& hosts, std::string_view as) const {
    if (!hosts.empty()) actions_.print_line(fmt::format("      Set aside as {}: {}", as, fold_hosts(hosts)));
}

void CheckPolicy::note_what_lacked_peers(const RunRecord& record) {
    const std::size_t hosts = turn_.hosts.size();
    const bool is_whole_cluster = hosts == setup_.cluster.hosts.size();
    const std::string names = name_hosts(host_names({.hosts = turn_.hosts}));
    std::string note;
    if (turn_.stage == burn_stage && record.run.backend == "mpi") {
        note = is_whole_cluster ? "no GPU was tested. The stages ran in host memory."
                                : fmt::format("no GPU was tested on {}. The stages ran in host memory there.", names);
    } else if (turn_.stage == burn_stage && record.run.backend == "nccl" && record.run.ranks == 1) {
        note = fmt::format("the speed of the GPU of {} was not judged, because no other GPU ran beside it.", names);
    } else if (turn_.stage == fabric_stage && hosts == 1) {
        note = is_whole_cluster ? "no network was tested, because that needs a second host."
                                : fmt::format("no network was tested on {}, because no host like it was left.", names);
    } else if (turn_.stage == fabric_stage && hosts == 2) {
        note = fmt::format("the network speed of {} was not compared, because that needs a third host.", names);
    }
    if (turn_.gpus_with_partner > 0) {
        notes_.erase({turn_.kind, fabric_stage});
        note = fmt::format("the network of {} ran only an allreduce with {}, and its speed was not compared.",
                           turn_.hosts.front().name, turn_.hosts.back().name);
    }
    notes_.erase({turn_.kind, turn_.stage});
    if (!note.empty()) notes_[{turn_.kind, turn_.stage}] = note;
}

void CheckPolicy::checkpoint() {
    state_.set_host_results(triage_.host_results());
    state_.checkpoint();
}

}  // namespace rollcall::check
