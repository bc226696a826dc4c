#include "job_logs/culprits/culprits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "job_logs/culprits/dump_summaries.hpp"
#include "job_logs/culprits/judge_dumps.hpp"
#include "job_logs/culprits/judge_messages.hpp"

namespace rollcall::job_logs {
namespace {

template <class Value>
void sort_without_repeats(std::vector<Value>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// A rank that only waits reports its timeout or the signal to dump, even if its dump is lost afterwards.
std::set<int> find_silent_ranks(const WaitingJob& job, const LogEvidence& evidence) {
    std::set<int> reported(evidence.lost_their_peers.begin(), evidence.lost_their_peers.end());
    for (const WatchdogReport& report : evidence.watchdog_reports) reported.insert(report.rank);
    // Silence says nothing if a rank that is known to have waited is silent too.
    for (const JobRank& rank : job.ranks())
        if (!rank.open.empty() && !reported.contains(rank.rank())) return {};

    // The files of a whole host may be missing, or a launcher may have ended its other ranks.
    const auto is_heard = [&](std::int64_t rank) {
        return !std::ranges::binary_search(job.ranks_without_dump(), rank) || reported.contains(static_cast<int>(rank));
    };
    std::set<int> silent;
    for (const int rank : job.ranks_without_dump())
        if (!reported.contains(rank) && is_heard(rank - 1L) && is_heard(rank + 1L) &&
            (!evidence.ranks_with_output || evidence.ranks_with_output->contains(rank)))
            silent.insert(rank);
    for (const int rank : evidence.unreadable_dumps) silent.erase(rank);
    return silent;
}

KnownOfRanks known_from(const WaitingJob& job, const LogEvidence& evidence) {
    KnownOfRanks known{.cleared = {evidence.unreadable_dumps.begin(), evidence.unreadable_dumps.end()}};
    known.cleared.insert(evidence.lost_their_peers.begin(), evidence.lost_their_peers.end());
    for (const WatchdogReport& report : evidence.watchdog_reports) {
        known.has_job_failed = true;
        if (report.number >= 0) known.cleared.insert(report.rank);
    }
    for (const RankFailure& failure : own_failures(evidence))
        if (failure.rank >= 0) known.failed.insert(failure.rank);
    for (const KernelGpuError& error : evidence.gpu_errors)
        if (error.stops_work && error.is_dated && error.rank >= 0) known.failed.insert(error.rank);
    known.has_job_failed |= !known.failed.empty();
    known.silent = find_silent_ranks(job, evidence);
    return known;
}

/// Returns whether `other` says more than `analysis`.
bool says_more(const HangAnalysis& other, const HangAnalysis& analysis) {
    if (analysis.outcome == HangOutcome::no_hang) return other.outcome != HangOutcome::no_hang;
    // A rank that its dump shows waiting is no culprit, whatever its messages leave out.
    const auto waits = [&](const Culprit& culprit) {
        return std::ranges::binary_search(analysis.waiting_directly, culprit.rank) ||
               std::ranges::binary_search(analysis.waiting_indirectly, culprit.rank);
    };
    return analysis.outcome == HangOutcome::cannot_tell && !other.culprits.empty() &&
           std::ranges::none_of(other.culprits, waits);
}

std::string host_of(int rank, const LogEvidence& evidence) {
    const auto found = evidence.hosts.find(rank);
    return found == evidence.hosts.end() ? "" : found->second;
}

void settle_culprits(HangAnalysis& analysis) {
    std::ranges::stable_sort(analysis.culprits, {},
                             [](const Culprit& culprit) { return std::tuple(culprit.rank < 0, culprit.rank); });
    analysis.outcome = HangOutcome::culprits;
    analysis.finding.clear();
    analysis.likely_cause.clear();
    analysis.suspects.clear();
    analysis.suspect_hosts.clear();
    std::set<int> ranks;
    for (const Culprit& culprit : analysis.culprits) {
        ranks.insert(culprit.rank);
        if (culprit.reason == CulpritReason::different_call) continue;
        if (culprit.rank >= 0) analysis.suspects.push_back(culprit.rank);
        analysis.suspect_hosts.push_back(culprit.host);
    }
    for (auto* waiting : {&analysis.waiting_directly, &analysis.waiting_indirectly})
        std::erase_if(*waiting, [&](int rank) { return ranks.contains(rank); });
}

}  // namespace

HangAnalyser::HangAnalyser() : summaries_(std::make_unique<DumpSummaries>()) {}

HangAnalyser::~HangAnalyser() = default;

void HangAnalyser::add(const RankDump& dump) { summaries_->add(dump); }

HangAnalysis HangAnalyser::analyse(const LogEvidence& evidence) const {
    const DumpSummaries::Attempt attempt = summaries_->main_attempt();
    const WaitingJob job(attempt.summaries);
    const KnownOfRanks known = known_from(job, evidence);
    const int ranks = std::max(evidence.ranks, static_cast<int>(job.size()));

    HangAnalysis analysis = judge_dumps(job, known);
    if (auto other = judge_watchdog_reports(evidence, ranks); says_more(other, analysis)) analysis = std::move(other);
    if (auto other = judge_launch_counts(evidence.launch_counts, known.has_job_failed); says_more(other, analysis))
        analysis = std::move(other);

    analysis.ranks = ranks;
    analysis.dumps = static_cast<int>(job.ranks().size());
    analysis.ranks_without_dump = job.ranks_without_dump();
    if (!attempt.of_other_attempts.empty())
        analysis.notes.push_back(
            fmt::format("The dump of {} was left out: by its times, it is from another run of the job.",
                        name_ranks(attempt.of_other_attempts)));

    for (Culprit& culprit : analysis.culprits)
        if (culprit.host.empty()) culprit.host = host_of(culprit.rank, evidence);
    add_own_failures(evidence, analysis);
    for (Culprit& culprit : analysis.culprits)
        if (culprit.host.empty()) culprit.host = host_of(culprit.rank, evidence);
    if (!analysis.culprits.empty()) settle_culprits(analysis);

    sort_without_repeats(analysis.suspects);
    for (const int rank : analysis.suspects) analysis.suspect_hosts.push_back(host_of(rank, evidence));
    std::erase(analysis.suspect_hosts, "");
    sort_without_repeats(analysis.suspect_hosts);
    return analysis;
}

}  // namespace rollcall::job_logs
