#include "login/check/triage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/fabric_record.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/check/plan.hpp"
#include "login/launch/command_builder.hpp"

namespace rollcall::check {
namespace {

/// Whether a host that was set aside for `found` can have caused a failure that named nobody. If not, a repeat that
/// passes would clear the host that did cause it.
bool can_explain(Verdict found, Verdict failure) {
    if (failure == Verdict::corrupt) return found == Verdict::corrupt;
    return failure < Verdict::error || found >= Verdict::error;
}

Doubt doubt_from(const Finding* finding, const std::string& test) {
    if (finding == nullptr || finding->kind < Verdict::slow) {
        const std::string reason = finding == nullptr ? "not cleared by " + test : test + " was skipped";
        return {.reason = reason, .text = reason + (finding == nullptr ? ". See its log." : ": " + finding->text)};
    }
    const std::string ending = fmt::format("{} ended as {}", test, name_of(finding->kind));
    const std::string& symptom = finding->diagnosis.symptom;
    return {finding->kind, symptom.empty() ? ending : symptom, fmt::format("{}. It says: {}", ending, finding->text)};
}

/// `finding` is about no host that was set aside. If it blames a part all the same, every host has that fault.
Doubt doubt_from_unexplained(const Finding* finding, const std::string& test) {
    Doubt doubt = doubt_from(finding, test);
    if (finding != nullptr && test != fabric_test && !finding->host.empty() &&
        finding->diagnosis.cause == Diagnosis::faulty_part) {
        doubt.text = fmt::format(
            "{} found the same fault on each of them. Look for a cause that they share before you drain any. Of one "
            "it says: {}",
            test, finding->text);
    }
    return doubt;
}

Doubt doubt_from(const HostReport& report) {
    return {report.was_cut ? Verdict::incomplete : Verdict::error,
            report.problem.substr(0, std::min(report.problem.find(" ("), report.problem.find(". "))), report.problem};
}

Doubt doubt_from(const HostKind& kind) {
    const std::string if_intended = kind.gpus == 0
                                        ? " If it has none, check it apart from the hosts with GPUs."
                                        : fmt::format(" If it has no more, name it as HOST:{} in --hosts.", kind.gpus);
    return {.reason = kind.missing_gpus,
            .text = fmt::format("it {}. Check {} and dmesg there.{}", kind.missing_gpus, gpu_vendor.tool,
                                kind.missing_gpus.find("peers") == std::string::npos ? "" : if_intended)};
}

}  // namespace

Triage::Triage(const Cluster& cluster, const Survey& survey, std::vector<HostKind> kinds,
               std::vector<std::string> tests)
    : kinds_(std::move(kinds)),
      tests_(std::move(tests)),
      stages_(kinds_.size(), std::vector<StageState>(tests_.size())) {
    for (const HostSpec& host : cluster.hosts) {
        index_of_[host.name] = hosts_.size();
        hosts_.push_back({host, host.name});
    }
    for (const HostReport& report : survey.hosts) {
        const std::size_t index = index_of_.at(report.name);
        if (!report.problem.empty()) hosts_[index].doubt = doubt_from(report);
        if (report.hostname.empty()) continue;
        hosts_[index].hostname = report.hostname;
        index_of_.try_emplace(report.hostname, index);
    }
}

std::optional<Turn> Triage::next() const {
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
        const std::vector<StageState>& stages = stages_[kind];
        std::vector<HostSpec> hosts = hosts_left(kind);
        std::size_t due = std::ranges::find_if(stages, &StageState::is_due) - stages.begin();
        if (due == stages.size() || hosts.empty()) continue;
        // What broke the preflight's allreduce would break the load's collectives too, so the search goes first.
        const std::optional<Doubt>& failure = stages[preflight_stage].unexplained;
        if (failure && failure->kind >= Verdict::error && hosts.size() > 1 && stages[fabric_stage].is_due)
            due = fabric_stage;
        Turn turn{kind, due, std::move(hosts), stages[due].has_run};
        if (due == fabric_stage + 1 && turn.hosts.size() == 1) add_partner(turn);
        return turn;
    }
    return search_of_suspects();
}

TurnResult Triage::take(const Turn& turn, const JobOutcome& outcome) {
    const RunRecord& record = outcome.record;
    const std::string& test = tests_[turn.stage];
    TurnResult result;
    Verdict found = set_aside_named_hosts(turn, outcome, result);
    const std::vector<HostSpec> uncleared = keep_results(turn, record);
    if (!turn.suspects.empty()) {
        for (const std::string& name : turn.suspects) find(name)->awaits_search = false;
        reopen_stages(turn.kind, found);
        keep_gravest(record, test, false);
        return result;
    }
    const Doubt failure = doubt_from_unexplained(gravest_unexplained(record), test);
    const std::map<std::string, Doubt> named = doubts_of_named_hosts(record, test);
    const bool was_cut = outcome.was_cut || outcome.signal != 0;

    StageState& stage = stages_[turn.kind][turn.stage];
    stage = {.is_due = false, .has_run = true};
    if (uncleared.empty()) {
        // The stage is done for all hosts that are left.
    } else if (was_cut) {
        stage.is_due = stage.was_cut = true;
    } else if (found != Verdict::pass && can_explain(found, failure.kind)) {
        stage.is_due = true;
    } else if (uncleared.size() < hosts_left(turn.kind).size() ||
               (turn.stage >= fabric_stage && failure.kind == Verdict::hung && named.empty())) {
        // These hosts would only make the later stages fail for the others. And what the search could not trace to a
        // host would hang each of the collectives.
        for (const HostSpec& host : uncleared) {
            const Doubt& doubt = named.contains(host.name) ? named.at(host.name) : failure;
            set_aside(*find(host.name), doubt, result);
            found = std::max(found, doubt.kind);
        }
    } else {
        stage.unexplained = failure;
        if (named.size() < uncleared.size()) stage.named = named;
    }

    reopen_stages(turn.kind, found);
    const Verdict suspected = was_cut ? Verdict::pass : set_aside_suspects(turn.kind, result);
    // A repeat on one host uses no network, so it would pass even if that host's network was the cause.
    if (hosts_left(turn.kind).size() > 1) reopen_stages(turn.kind, suspected);
    if (const HostKind& kind = kinds_[turn.kind]; !kind.missing_gpus.empty() && !stage.is_due) {
        for (const HostSpec& host : hosts_left(turn.kind)) set_aside(*find(host.name), doubt_from(kind), result);
    }
    result.is_open = was_cut || stage.is_due || stage.unexplained;
    keep_gravest(record, test, result.is_open);
    return result;
}

void Triage::stop(const std::string& cause, const std::string& advice) {
    stop_cause_ = cause;
    stop_advice_ = advice;
}

std::vector<HostResult> Triage::host_results() const {
    std::vector<std::string> names;
    names.reserve(hosts_.size());
    for (const Host& host : hosts_) names.push_back(host.spec.name);
    std::vector<HostResult> results = combine_host_results(names, results_);
    const auto doubts = doubts_by_host();
    for (std::size_t index = 0; index < results.size(); ++index) {
        HostResult& result = results[index];
        const Host& host = hosts_[index];
        result.host = host.hostname;
        result.node = host.hostname == host.spec.name ? "" : host.spec.name;
        if (host.is_faulty) continue;
        // Only the latest run of each stage counts, and `combine_host_results` has seen them all.
        const std::vector<Doubt>& own = doubts.at(host.spec.name);
        result.status = own.empty() ? HostResult::good : HostResult::untested;
        result.reason = own.empty() ? "" : std::ranges::max(own, {}, &Doubt::kind).reason;
    }
    return results;
}

std::vector<Finding> Triage::open_findings() const {
    std::vector<std::pair<Doubt, std::vector<std::string>>> groups;
    const auto doubts = doubts_by_host();
    for (const Host& host : hosts_) {
        for (const Doubt& doubt : doubts.at(host.spec.name)) {
            const auto found = std::ranges::find_if(groups, [&](const auto& group) {
                return group.first.kind == doubt.kind && group.first.reason == doubt.reason;
            });
            auto& names =
                (found == groups.end() ? groups.emplace_back(doubt, std::vector<std::string>()) : *found).second;
            if (names.empty() || names.back() != host.spec.name) names.push_back(host.spec.name);
        }
    }
    std::vector<Finding> findings;
    findings.reserve(groups.size() + 1);
    for (const auto& [doubt, names] : groups) {
        findings.push_back(
            {doubt.kind, -1, "",
             fmt::format("{} {} untested: {}", name_hosts(names), names.size() == 1 ? "is" : "are", doubt.text)});
    }
    if (gravest_.kind > std::max(verdict_of(findings), faults_.empty() ? Verdict::pass : faults_.front().kind))
        findings.push_back(gravest_);
    std::ranges::stable_sort(findings, std::greater{}, &Finding::kind);
    return findings;
}

std::vector<HostSpec> Triage::hosts_left(std::size_t kind) const {
    std::vector<HostSpec> hosts = kinds_[kind].hosts;
    std::erase_if(hosts, [&](const HostSpec& host) { return hosts_[index_of_.at(host.name)].is_set_aside(); });
    return hosts;
}

/// It comes last, because each of its hangs takes time that the other hosts may need.
std::optional<Turn> Triage::search_of_suspects() const {
    constexpr std::size_t fewest_peers = 3;
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
        Turn turn{kind, fabric_stage, hosts_left(kind), true};
        std::vector<HostSpec> suspects = kinds_[kind].hosts;
        std::erase_if(suspects, [&](const HostSpec& host) { return !hosts_[index_of_.at(host.name)].awaits_search; });
        if (suspects.empty()) continue;
        turn.hosts.resize(std::min(turn.hosts.size(), std::max(suspects.size(), fewest_peers)));
        turn.hosts.insert(turn.hosts.end(), suspects.begin(), suspects.end());
        turn.suspects = host_names({.hosts = suspects});
        return turn;
    }
    return std::nullopt;
}

void Triage::keep_gravest(const RunRecord& record, const std::string& test, bool is_open) {
    for (const Finding& finding : record.findings) {
        const bool counts = finding.kind == Verdict::incomplete ? !is_open : finding.kind >= Verdict::slow;
        if (counts && finding.kind > gravest_.kind) gravest_ = {finding.kind, -1, "", doubt_from(&finding, test).text};
    }
}

/// Without a partner, a host that has no other of its kind would be good although nothing used its network.
void Triage::add_partner(Turn& turn) const {
    for (std::size_t other = 0; other < kinds_.size(); ++other) {
        const std::size_t gpus = std::min(kinds_[turn.kind].gpus, kinds_[other].gpus);
        const std::vector<HostSpec> hosts = hosts_left(other);
        if (other == turn.kind || gpus == 0 || hosts.empty() || !kinds_[other].missing_gpus.empty()) continue;
        turn.hosts.push_back(hosts.front());
        turn.gpus_with_partner = gpus;
        return;
    }
}

Triage::Host* Triage::find(const std::string& name) {
    const auto found = index_of_.find(name);
    return found == index_of_.end() ? nullptr : &hosts_[found->second];
}

/// Returns the hosts that are left, and that the run did not clear.
std::vector<HostSpec> Triage::keep_results(const Turn& turn, const RunRecord& record) {
    std::set<std::string> cleared;
    for (HostResult& result : results_.emplace_back(host_results_of(record))) {
        const Host* const host = find(result.host);
        if (host == nullptr) continue;
        result.node = host->spec.name;
        if (result.status == HostResult::good) cleared.insert(host->spec.name);
    }
    std::vector<HostSpec> uncleared = hosts_left(turn.kind);
    std::erase_if(uncleared, [&](const HostSpec& host) { return cleared.contains(host.name); });
    return uncleared;
}

/// Returns the gravest of their verdicts, or PASS if there is no such host.
Verdict Triage::set_aside_named_hosts(const Turn& turn, const JobOutcome& outcome, TurnResult& result) {
    Verdict found = Verdict::pass;
    for (Fault& fault : faults_of(outcome.record)) {
        Host* const host = find(fault.host);
        if (host == nullptr) continue;
        if (!std::exchange(host->is_faulty, true)) result.faulty.push_back(host->spec.name);
        found = std::max(found, fault.kind);
        fault.host = host->spec.name;
        faults_.push_back(std::move(fault));
    }
    std::ranges::stable_sort(faults_, std::greater{}, &Fault::kind);

    const auto doubt = [&](const std::string& name, const Doubt& why) {
        if (find(name) == nullptr) return;
        set_aside(*find(name), why, result);
        found = std::max(found, why.kind);
    };
    for (const Finding& finding : outcome.record.findings) {
        const std::string& cause = finding.diagnosis.cause;
        if (cause == Diagnosis::busy || cause == Diagnosis::setup)
            doubt(finding.host, doubt_from(&finding, tests_[turn.stage]));
    }
    if (outcome.was_cut) return found;
    const char* const advice = outcome.unanswered.size() == turn.hosts.size()
                                   ? "The allocation may have ended, or this host may have lost its network."
                                   : "Check the host and its network.";
    for (const std::string& name : outcome.unanswered) {
        doubt(name, {Verdict::error, "stopped answering",
                     fmt::format("there was no answer after {}. {}", tests_[turn.stage], advice)});
    }
    return found;
}

/// A rank whose call failed may only have reported another host's fault, so the fabric search gets its chance first.
/// Returns the gravest of their verdicts, or PASS.
Verdict Triage::set_aside_suspects(std::size_t kind, TurnResult& result) {
    Verdict found = Verdict::pass;
    for (StageState& stage : stages_[kind]) {
        if (!stage.unexplained || (stage.unexplained->kind != Verdict::hung && stages_[kind][fabric_stage].is_due))
            continue;
        for (const auto& [name, doubt] : std::exchange(stage.named, {})) {
            set_aside(*find(name), doubt, result);
            find(name)->awaits_search = stages_[kind][fabric_stage].is_due;
            found = std::max(found, doubt.kind);
        }
    }
    return found;
}

/// A host that has just been set aside for `found` may be the one that made an earlier stage fail.
void Triage::reopen_stages(std::size_t kind, Verdict found) {
    for (StageState& stage : stages_[kind]) {
        if (found != Verdict::pass && stage.unexplained && can_explain(found, stage.unexplained->kind))
            stage = {.has_run = true};
    }
}

void Triage::set_aside(Host& host, const Doubt& doubt, TurnResult& result) {
    if (host.is_set_aside()) return;
    host.doubt = doubt;
    result.untested.push_back(host.spec.name);
}

/// Among the findings that are not about a host that was set aside.
const Finding* Triage::gravest_unexplained(const RunRecord& record) {
    const Finding* gravest = nullptr;
    for (const Finding& finding : record.findings) {
        const Host* const host = find(finding.host);
        if (host != nullptr && host->is_set_aside()) continue;
        if (gravest == nullptr || finding.kind > gravest->kind) gravest = &finding;
    }
    return gravest;
}

/// For each host that is left, its gravest finding. That may name two hosts, as the ends of a link.
std::map<std::string, Doubt> Triage::doubts_of_named_hosts(const RunRecord& record, const std::string& test) {
    std::map<std::string, Doubt> doubts;
    for (const Finding& finding : record.findings) {
        for (const std::string& part : split_text(finding.host + " " + finding.blamed, ' ')) {
            const Host* const host = find(part.substr(0, part.find('/')));
            if (host == nullptr || host->is_set_aside()) continue;
            const auto known = doubts.find(host->spec.name);
            if (known == doubts.end() || finding.kind > known->second.kind)
                doubts[host->spec.name] = doubt_from(&finding, test);
        }
    }
    return doubts;
}

std::vector<Doubt> Triage::doubts_about(std::size_t kind) const {
    std::vector<Doubt> doubts;
    std::vector<std::string> cut;
    std::vector<std::string> left_out;
    for (std::size_t index = 0; index < tests_.size(); ++index) {
        const StageState& stage = stages_[kind][index];
        if (stage.unexplained) doubts.push_back(*stage.unexplained);
        if (stage.was_cut) cut.push_back(tests_[index]);
        if (stage.is_due && !stage.was_cut) left_out.push_back((stage.has_run ? "the repeat of " : "") + tests_[index]);
    }
    if (cut.empty() && left_out.empty()) return doubts;
    if (stop_cause_.empty()) {
        doubts.push_back({.reason = "the check did not finish", .text = "the check did not finish."});
        return doubts;
    }
    std::vector<std::string> effects;
    if (!cut.empty()) effects.push_back("cut " + list_of(cut));
    if (!left_out.empty()) effects.push_back("left out " + list_of(left_out));
    const std::string reason = fmt::format("{} {}", stop_cause_, list_of(effects));
    doubts.push_back({.reason = reason, .text = fmt::format("{}. {}", reason, stop_advice_)});
    return doubts;
}

std::map<std::string, std::vector<Doubt>> Triage::doubts_by_host() const {
    std::map<std::string, std::vector<Doubt>> doubts;
    for (const Host& host : hosts_) {
        std::vector<Doubt>& own = doubts[host.spec.name];
        if (host.doubt && !host.is_faulty) own.push_back(*host.doubt);
    }
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
        const std::vector<Doubt> shared = doubts_about(kind);
        for (const HostSpec& host : hosts_left(kind)) doubts[host.name] = shared;
    }
    return doubts;
}

}  // namespace rollcall::check
