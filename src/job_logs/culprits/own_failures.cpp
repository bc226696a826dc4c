#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "job_logs/culprits/judge_messages.hpp"
#include "job_logs/culprits/likely_causes.hpp"

namespace rollcall::job_logs {
namespace {

struct FailureWords {
    const char* finding;
    const char* cause;
};

FailureWords words_for(FailureKind kind) {
    switch (kind) {
        case FailureKind::gpu_error:
            return {
                "had an error on its GPU",
                "The GPU is faulty, or a kernel of the job has a bug. Read its host's kernel log, and test the GPU."};
        case FailureKind::out_of_memory:
            return {"ran out of memory",
                    "The job needs more memory than there is, or another process holds some. Look for other processes, "
                    "or use a smaller batch."};
        case FailureKind::exception:
            return {"raised an error", "That error stopped the rank. Read the lines before it in the rank's output."};
        case FailureKind::crash:
            return {"crashed",
                    "A library or the program has a bug, or the host's memory is faulty. Read the end of "
                    "its output and its host's kernel log."};
        case FailureKind::killed:
            return {"was killed",
                    "Most often the host ran out of memory, or the job passed its memory limit. Read the "
                    "host's kernel log."};
        case FailureKind::lost: break;
    }
    return {"is dead or does not answer", likely_causes::process_died};
}

std::string as_sentence(const std::string& text) { return text.ends_with('.') ? text : text + "."; }

std::string name_gpu(const KernelGpuError& error) { return error.bus_id.empty() ? "a GPU" : "GPU " + error.bus_id; }

/// Finds a culprit by its rank, or by its host where the rank is not known.
class CulpritIndex {
public:
    explicit CulpritIndex(std::vector<Culprit>& culprits) : culprits_(culprits) {
        for (std::size_t i = 0; i < culprits.size(); ++i) index(i);
    }

    Culprit* find(int rank, const std::string& host) {
        if (const auto found = by_rank_.find(rank); found != by_rank_.end()) return &culprits_[found->second];
        const auto found = by_host_.find(host);
        if (found == by_host_.end() || (rank >= 0 && culprits_[found->second].rank >= 0)) return nullptr;
        return &culprits_[found->second];
    }

    void add(Culprit culprit) {
        culprits_.push_back(std::move(culprit));
        index(culprits_.size() - 1);
    }

private:
    void index(std::size_t i) {
        if (culprits_[i].rank >= 0) by_rank_.emplace(culprits_[i].rank, i);
        if (!culprits_[i].host.empty()) by_host_.emplace(culprits_[i].host, i);
    }

    std::vector<Culprit>& culprits_;
    std::map<int, std::size_t> by_rank_;
    std::map<std::string, std::size_t> by_host_;
};

void add_rank_failures(const std::vector<RankFailure>& failures, HangAnalysis& analysis, CulpritIndex& index) {
    const bool has_culprits = !analysis.culprits.empty();
    for (const RankFailure& failure : failures) {
        FailureWords words = words_for(failure.kind);
        if (!failure.advice.empty()) words.cause = failure.advice.c_str();
        const std::string finding = fmt::format("{}: {}", words.finding, failure.message);
        const bool has_waited = std::ranges::binary_search(analysis.waiting_directly, failure.rank) ||
                                std::ranges::binary_search(analysis.waiting_indirectly, failure.rank);
        if (Culprit* culprit = index.find(failure.rank, failure.host)) {
            if (culprit->reason == CulpritReason::no_report) {
                culprit->reason = CulpritReason::own_error;
                culprit->finding = finding;
                culprit->likely_cause = words.cause;
            } else if (culprit->reason != CulpritReason::own_error) {
                culprit->likely_cause = fmt::format("It {} {}", as_sentence(finding), words.cause);
            }
        } else if (!has_waited || (!has_culprits && failure.kind != FailureKind::lost) ||
                   failure.kind == FailureKind::gpu_error) {
            index.add({.rank = failure.rank,
                       .host = failure.host,
                       .reason = CulpritReason::own_error,
                       .finding = finding,
                       .likely_cause = words.cause});
        }
    }
}

void add_kernel_errors(const LogEvidence& evidence, HangAnalysis& analysis, CulpritIndex& index) {
    constexpr const char* advice = "The GPU is faulty. Drain the host, and test it before it runs another job.";
    std::set<std::pair<int, std::string>> explained;
    for (const bool is_dated : {true, false}) {
        for (const KernelGpuError& error : evidence.gpu_errors) {
            if (!error.stops_work || error.is_dated != is_dated) continue;
            const std::string text = fmt::format("{} on {}", error.message, name_gpu(error));
            Culprit* culprit = index.find(error.rank, error.host);
            if (culprit == nullptr && is_dated && (error.rank >= 0 || !error.host.empty())) {
                explained.insert({error.rank, error.host});
                index.add({.rank = error.rank,
                           .host = error.host,
                           .reason = CulpritReason::own_error,
                           .finding = "had " + text,
                           .likely_cause = advice});
            } else if (culprit == nullptr) {
                if (analysis.outcome != HangOutcome::no_hang && !error.host.empty())
                    analysis.suspect_hosts.push_back(error.host);
            } else if (explained.insert({culprit->rank, culprit->host}).second) {
                culprit->likely_cause =
                    is_dated ? fmt::format("The kernel's log has {}. {}", text, advice)
                             : fmt::format("{} The kernel's log has {}, of unknown age.", culprit->likely_cause, text);
            }
        }
    }
}

}  // namespace

std::vector<RankFailure> own_failures(const LogEvidence& evidence) {
    std::set<int> timed_out;
    for (const WatchdogReport& report : evidence.watchdog_reports)
        if (report.number >= 0 && report.rank >= 0) timed_out.insert(report.rank);
    std::vector<RankFailure> failures;
    for (const RankFailure& failure : evidence.failures) {
        const bool is_own_anyway = failure.kind == FailureKind::gpu_error || failure.kind == FailureKind::out_of_memory;
        if ((failure.rank >= 0 || !failure.host.empty()) && (is_own_anyway || !timed_out.contains(failure.rank)))
            failures.push_back(failure);
    }
    return failures;
}

void add_own_failures(const LogEvidence& evidence, HangAnalysis& analysis) {
    const std::vector<RankFailure> failures = own_failures(evidence);
    std::vector<int> failed;
    for (const RankFailure& failure : failures)
        if (failure.rank >= 0) failed.push_back(failure.rank);
    const int ranks = std::max(analysis.ranks, failed.empty() ? 0 : std::ranges::max(failed));

    CulpritIndex index(analysis.culprits);
    if (failed.size() <= 1 || 2 * std::ssize(failed) <= ranks) {
        add_rank_failures(failures, analysis, index);
    } else if (analysis.culprits.empty()) {
        analysis.outcome = HangOutcome::cannot_tell;
        analysis.finding = fmt::format(
            "Most of the job failed ({}), so no single rank is the culprit. The first {}: {}", name_ranks(failed),
            words_for(failures.front().kind).finding, as_sentence(failures.front().message));
        analysis.likely_cause =
            "The cause is one that the ranks share: the program, its input, its limits or its set-up.";
        analysis.suspects.clear();
    }
    add_kernel_errors(evidence, analysis, index);
}

}  // namespace rollcall::job_logs
