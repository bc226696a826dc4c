#include "job_logs/culprits/dump_summaries.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <tuple>

namespace rollcall::job_logs {
namespace {

/// PyTorch's default for NCCL.
constexpr std::int64_t usual_timeout_ms = 600'000;

/// Gloo has a recorder of its own, whose dump says nothing about the GPUs' calls.
auto recency_of(const RankSummary& summary) {
    std::int64_t progress = 0;
    for (const GroupProgress& group : summary.groups)
        progress += std::clamp<std::int64_t>(group.status_completed, 0, 1L << 40);
    return std::tuple(!summary.is_gloo_only, summary.last_created_ns, progress, -std::ssize(summary.open),
                      summary.history.size(), summary.file);
}

}  // namespace

bool DumpSummaries::GroupOrder::operator()(const ProcessGroup& a, const ProcessGroup& b) const {
    if (a.name != b.name) return a.name < b.name;
    if (a.members.size() != b.members.size()) return a.members.size() < b.members.size();
    // This runs under the lock, on lists as long as the job.
    return !a.members.empty() && std::memcmp(a.members.data(), b.members.data(), a.members.size() * sizeof(int)) < 0;
}

void DumpSummaries::add(const RankDump& dump) {
    if (dump.rank < 0) return;
    RankSummary summary = summarise_dump(dump);
    std::vector<ProcessGroup> groups;
    groups.reserve(summary.groups.size());
    for (std::size_t i = 0; i < summary.groups.size(); ++i)
        groups.push_back({dump.groups[i].name, dump.groups[i].description, dump.groups[i].ranks});

    const std::lock_guard lock(mutex_);
    for (std::size_t i = 0; i < groups.size(); ++i)
        summary.groups[i].group = &*groups_.insert(std::move(groups[i])).first;
    const auto known = summaries_.find(dump.rank);
    if (known == summaries_.end() || recency_of(known->second) < recency_of(summary))
        summaries_[dump.rank] = std::move(summary);
}

DumpSummaries::Attempt DumpSummaries::main_attempt() const {
    std::vector<std::int64_t> times_ms;
    std::int64_t timeout_ms = usual_timeout_ms;
    for (const auto& [rank, summary] : summaries_) {
        if (summary.last_created_ns > 0) times_ms.push_back(summary.last_created_ns / 1'000'000);
        timeout_ms = std::max(timeout_ms, summary.timeout_ms);
    }
    std::ranges::sort(times_ms);

    Attempt attempt;
    for (const auto& [rank, summary] : summaries_) {
        // The last calls of a hung job lie within one timeout, or a watchdog would have ended it sooner.
        const bool is_apart =
            summary.last_created_ns > 0 &&
            std::abs(summary.last_created_ns / 1'000'000 - times_ms[times_ms.size() / 2]) / 2 > timeout_ms;
        if (is_apart)
            attempt.of_other_attempts.push_back(rank);
        else
            attempt.summaries.push_back(&summary);
    }
    return attempt;
}

}  // namespace rollcall::job_logs
