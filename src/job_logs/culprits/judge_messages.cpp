#include "job_logs/culprits/judge_messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/text.hpp"
#include "job_logs/culprits/likely_causes.hpp"
#include "job_logs/culprits/rank_summary.hpp"

namespace rollcall::job_logs {
namespace {

/// A log can claim any size for its job.
constexpr int max_listed_ranks = 1 << 20;

/// With fewer, a rank's silence more likely means that its output is missing.
constexpr std::size_t min_reporting_ranks = 3;

GroupCall call_of(const WatchdogReport& report) {
    return {.group = report.group,
            .description = report.description,
            .number = report.number,
            .name = report.call,
            .count = report.input_count};
}

bool is_numbered_for_group(const WatchdogReport& report) {
    return !report.group.empty() && !report.call.empty() && report.call != "SEND" && report.call != "RECV" &&
           report.call != "COALESCED";
}

/// The ranks that reported one collective of one group.
using CallReports = std::map<int, const WatchdogReport*>;

void blame_different_reports(const CallReports& reports, HangAnalysis& analysis) {
    std::map<std::pair<std::string, std::int64_t>, std::vector<int>> sides;
    for (const auto& [rank, report] : reports)
        sides[{report->call, sizes_may_differ(report->call) ? -1 : report->input_count}].push_back(rank);
    if (sides.size() < 2) return;
    const auto most = std::ranges::max_element(sides, {}, [](const auto& side) { return side.second.size(); });
    const GroupCall right = call_of(*reports.at(most->second.front()));
    analysis.calls = {right};
    if (2 * most->second.size() <= reports.size()) {
        analysis.finding = fmt::format("The ranks of {} made different calls there, and nothing shows which is wrong.",
                                       describe(right));
        analysis.likely_cause = likely_causes::program_differs;
        return;
    }
    for (const auto& [rank, report] : reports) {
        if (std::ranges::binary_search(most->second, rank)) continue;
        Culprit culprit{
            .rank = rank, .reason = CulpritReason::different_call, .call = right, .own_call = call_of(*report)};
        if (analysis.culprits.size() < max_culprits_with_lists) culprit.waiting = most->second;
        culprit.finding = fmt::format("called {} where the others called {}", describe_without_group(call_of(*report)),
                                      describe(right));
        culprit.likely_cause = likely_causes::program_differs;
        analysis.culprits.push_back(std::move(culprit));
    }
}

class WatchdogVerdict {
public:
    WatchdogVerdict(const LogEvidence& evidence, int ranks)
        : ranks_(std::min(ranks, max_listed_ranks)),
          waiting_(evidence.lost_their_peers.begin(), evidence.lost_their_peers.end()),
          with_output_(evidence.ranks_with_output) {
        for (const WatchdogReport& report : evidence.watchdog_reports) {
            if (report.number < 0) {
                counts_.emplace(report.rank, &report);
                continue;
            }
            if (first_ == nullptr || (first_->call.empty() && !report.call.empty())) first_ = &report;
            if (report.rank < 0) continue;
            waiting_.insert(report.rank);
            if (is_numbered_for_group(report)) calls_[{report.group, report.number}].emplace(report.rank, &report);
        }
    }

    HangAnalysis decide() && {
        if (first_ == nullptr) return {};
        analysis_.outcome = HangOutcome::cannot_tell;
        for (const auto& [call, reports] : calls_)
            if (analysis_.calls.empty()) blame_different_reports(reports, analysis_);
        if (analysis_.calls.empty()) judge_silent_ranks();

        for (const Culprit& culprit : analysis_.culprits) waiting_.erase(culprit.rank);
        // Without dumps, it is not known which of the other calls have the culprit as a member.
        const auto head = calls_.find({analysis_.calls.front().group, analysis_.calls.front().number});
        for (const int rank : waiting_) {
            const bool is_direct = head == calls_.end() || head->second.contains(rank);
            (is_direct ? analysis_.waiting_directly : analysis_.waiting_indirectly).push_back(rank);
        }
        if (!analysis_.culprits.empty()) analysis_.outcome = HangOutcome::culprits;
        return std::move(analysis_);
    }

private:
    void judge_silent_ranks() {
        const auto widest = std::ranges::max_element(calls_, {}, [](const auto& call) { return call.second.size(); });
        const GroupCall call = call_of(widest == calls_.end() ? *first_ : *widest->second.begin()->second);
        analysis_.calls = {call};
        std::vector<int> silent;
        for (int rank = 0; rank < ranks_; ++rank)
            if (!waiting_.contains(rank)) silent.push_back(rank);

        if (silent.empty() && calls_.size() == 1 && std::ssize(widest->second) == ranks_) {
            analysis_.outcome = HangOutcome::same_call;
            analysis_.finding = fmt::format("All ranks are inside {}.", describe(call));
            analysis_.likely_cause = likely_causes::network_or_unstarted;
            analysis_.suspects.assign(waiting_.begin(), waiting_.end());
            return;
        }
        // Of several silent ranks, some may only have been ended before their own timeout.
        if (silent.size() == 1) blame_silent_rank(silent.front(), call);
        if (!analysis_.culprits.empty()) return;
        analysis_.finding =
            fmt::format("{} waited in {}, and the call failed. The messages do not show which rank was missing.",
                        waiting_.empty() ? "A rank" : count_of(waiting_.size(), "rank"), describe(call));
        analysis_.likely_cause =
            "A rank that reports a timeout was only waiting for another rank. To find that one, add the Flight "
            "Recorder "
            "dumps and the output of every rank.";
        analysis_.suspects = silent;
        // The fault may as well be in the network between those that wait.
        if (silent.empty() || silent.size() >= waiting_.size())
            analysis_.suspects.insert(analysis_.suspects.end(), waiting_.begin(), waiting_.end());
    }

    void blame_silent_rank(int rank, const GroupCall& call) {
        Culprit culprit{.rank = rank, .call = call};
        const auto found = counts_.find(rank);
        const WatchdogReport* counts = found == counts_.end() ? nullptr : found->second;
        if (counts != nullptr && counts->last_enqueued != counts->last_completed) return;
        if (counts != nullptr && counts->group == call.group && counts->last_enqueued >= 0 &&
            counts->last_enqueued < call.number) {
            culprit.finding = "never made " + describe(call);
            culprit.likely_cause = likely_causes::host_stopped;
        } else if (waiting_.size() >= min_reporting_ranks && (!with_output_ || with_output_->contains(rank))) {
            culprit.reason = CulpritReason::no_report;
            culprit.finding =
                "is the only rank that did not report a timeout or an error. Other ranks wait in " + describe(call);
            culprit.likely_cause =
                "Its process is stuck outside communication, or it died. Read the end of its output and its host's "
                "kernel log.";
        } else {
            return;
        }
        if (const auto reports = calls_.find({call.group, call.number}); reports != calls_.end())
            for (const auto& [waiter, report] : reports->second) culprit.waiting.push_back(waiter);
        analysis_.culprits.push_back(std::move(culprit));
    }

    int ranks_;
    const WatchdogReport* first_ = nullptr;
    std::set<int> waiting_;
    std::optional<std::set<int>> with_output_;
    std::map<std::pair<std::string, std::int64_t>, CallReports> calls_;
    std::map<int, const WatchdogReport*> counts_;
    HangAnalysis analysis_;
};

using RasProcessKey = std::pair<int, std::string>;

RasProcessKey key_of(const LaunchCounts::Member& member) { return {member.rank, member.rank < 0 ? member.host : ""}; }

}  // namespace

HangAnalysis judge_watchdog_reports(const LogEvidence& evidence, int ranks) {
    return WatchdogVerdict(evidence, ranks).decide();
}

HangAnalysis judge_launch_counts(const std::vector<LaunchCounts>& counts, bool has_job_failed) {
    struct Behind {
        const LaunchCounts* counts = nullptr;
        const LaunchCounts::Member* member = nullptr;
        std::set<std::string> communicators;
    };
    std::map<RasProcessKey, Behind> behind;
    std::set<RasProcessKey> ahead;
    std::set<std::string> with_unnamed_ahead;
    for (const LaunchCounts& count : counts) {
        int named_ahead = 0;
        for (const LaunchCounts::Member& member : count.members) {
            if (member.launched < count.most_launched) {
                behind.try_emplace(key_of(member), Behind{&count, &member})
                    .first->second.communicators.insert(count.communicator);
            } else {
                ahead.insert(key_of(member));
                ++named_ahead;
            }
        }
        if (named_ahead < count.ranks_with_most) with_unnamed_ahead.insert(count.communicator);
    }
    if (behind.empty()) return {};
    const bool is_steady = has_job_failed || std::ranges::all_of(counts, &LaunchCounts::is_steady);

    HangAnalysis analysis{.outcome = HangOutcome::cannot_tell};
    for (const auto& [key, rank] : behind) {
        // A rank that is ahead in one communicator waits there, which is why it is behind in another.
        if (ahead.contains(key)) continue;
        if (key.first >= 0) analysis.suspects.push_back(key.first);
        if (!rank.member->host.empty()) analysis.suspect_hosts.push_back(rank.member->host);
        const bool is_minority = 2 * rank.counts->ranks_with_most >= rank.counts->size;
        if (!is_steady || !is_minority || !std::ranges::includes(rank.communicators, with_unnamed_ahead)) continue;
        const GroupCall call{
            .group = rank.counts->communicator, .number = rank.member->launched + 1, .name = rank.counts->call};
        analysis.culprits.push_back({.rank = key.first,
                                     .host = rank.member->host,
                                     .call = call,
                                     .finding = "never launched " + describe(call),
                                     .likely_cause = likely_causes::host_stopped});
    }
    if (!analysis.culprits.empty()) return {.outcome = HangOutcome::culprits, .culprits = std::move(analysis.culprits)};
    analysis.finding = "By NCCL's RAS, some ranks have launched fewer collectives than others.";
    analysis.likely_cause = is_steady ? "They may only wait in other communicators. Give the Flight Recorder dumps too."
                                      : "In a running job that is normal for a moment. Query RAS again after a minute, "
                                        "and give both reports.";
    return analysis;
}

}  // namespace rollcall::job_logs
