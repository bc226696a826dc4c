#include "programs/commgroups/group_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "programs/groups/membership.hpp"

namespace rollcall::commgroups {
namespace {

/// If the error applies to every rank, the finding blames none.
Finding count_error(const std::vector<int>& numbers, const std::vector<Rank>& ranks, std::string_view problem) {
    if (numbers.size() == ranks.size()) return {Verdict::error, -1, "", fmt::format("every rank {}", problem)};
    const std::vector<std::string> hosts = hosts_holding(numbers, ranks);
    return {.rank = numbers.size() == 1 ? numbers[0] : -1,
            .host = hosts.size() == 1 ? hosts[0] : "",
            .text = fmt::format("{} {}", ranks_on_hosts(numbers, ranks), problem),
            .diagnosis = setup_problem("its communicators are not as expected", "check NCCL's version and settings")};
}

void judge_connections(const std::vector<CommunicatorCount>& per_rank, const std::vector<Rank>& ranks,
                       bool must_be_lazy, CountOutcome& outcome) {
    if (per_rank.size() == 1) return;  // a single rank makes no connections
    std::vector<int> eager;
    for (int rank = 0; rank < std::ssize(per_rank); ++rank) {
        if (per_rank[rank].connected_eagerly) eager.push_back(rank);
    }
    if (std::ranges::all_of(per_rank, &CommunicatorCount::is_from_log)) {
        outcome.facts.emplace_back("connect", eager.empty()                     ? "lazy"
                                              : eager.size() == per_rank.size() ? "eager"
                                                                                : "mixed");
    } else if (must_be_lazy) {
        outcome.findings.push_back({Verdict::incomplete, -1, "",
                                    "NCCL's log could not be read, so --connect lazy could not be confirmed. Check "
                                    "that /proc is mounted, or leave the flag out."});
    }
    if (!must_be_lazy || eager.empty()) return;
    outcome.findings.push_back(
        count_error(eager, ranks,
                    "connected at creation, although --connect is lazy. Check NCCL_CUMEM_ENABLE and the driver. Lazy "
                    "connection needs NCCL 2.22 or later, with its cuMem allocator."));
}

}  // namespace

CountOutcome judge_counts(const std::vector<CommunicatorCount>& per_rank, const std::vector<Rank>& ranks,
                          std::optional<int> expected, bool must_be_lazy) {
    CountOutcome outcome;
    judge_connections(per_rank, ranks, must_be_lazy, outcome);
    std::map<int, std::vector<int>> holders;
    for (int rank = 0; rank < std::ssize(per_rank); ++rank) holders[per_rank[rank].created].push_back(rank);
    std::vector<std::string> counts;
    for (const auto& [count, numbers] : holders) {
        counts.push_back(fmt::format("{} on {}", count, holders.size() == 1 ? "every rank" : numbered_ranks(numbers)));
        if (!expected || count == *expected) continue;
        outcome.findings.push_back(
            count_error(numbers, ranks,
                        fmt::format("created {} (including the world), but --expect-communicators is {}. Check the "
                                    "layout and that flag, and look for a plugin that creates communicators.",
                                    count_of(count, "communicator"), *expected)));
    }
    outcome.facts.emplace_back("count", fmt::format("{}", fmt::join(counts, "; ")));
    outcome.facts.emplace_back("counted_from", std::ranges::all_of(per_rank, &CommunicatorCount::is_from_log)
                                                   ? "NCCL's log"
                                                   : "the communicators that answered");
    return outcome;
}

}  // namespace rollcall::commgroups
