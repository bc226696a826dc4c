#include "programs/commgroups/group_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/text.hpp"

namespace rollcall::diagnose {
namespace {

constexpr std::size_t most_member_findings = 16;
constexpr int seal_shift = 32;

std::vector<std::string> hosts_holding(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    std::set<std::string> hosts;
    for (const int number : numbers) hosts.insert(ranks[number].host);
    return {hosts.begin(), hosts.end()};
}

std::string numbered_ranks(const std::vector<int>& numbers) {
    return fmt::format("{} {}", numbers.size() == 1 ? "rank" : "ranks", fold_ranges(numbers));
}

std::string ranks_on_hosts(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    return fmt::format("{} on {}", numbered_ranks(numbers), list_of(hosts_holding(numbers, ranks)));
}

std::vector<int> ranks_only_in(const std::vector<int>& some, const std::vector<int>& others) {
    std::set<int> rest(some.begin(), some.end());
    for (const int other : others) rest.erase(other);
    return {rest.begin(), rest.end()};
}

std::string fault_in(const std::vector<int>& heard, const std::vector<int>& fellows, const std::vector<Rank>& ranks) {
    std::vector<std::string> faults;
    if (const auto strangers = ranks_only_in(heard, fellows); !strangers.empty())
        faults.push_back("holds " + ranks_on_hosts(strangers, ranks));
    if (const auto missing = ranks_only_in(fellows, heard); !missing.empty())
        faults.push_back("lacks " + ranks_on_hosts(missing, ranks));
    if (!faults.empty()) return list_of(faults);
    return fmt::format("has them out of order from member {} on",
                       std::ranges::mismatch(heard, fellows).in1 - heard.begin());
}

/// `witnesses` are of one group, and all heard the same.
Finding member_finding(const Partition& partition, const std::vector<int>& witnesses, const MembershipError& hearing) {
    const std::string who = ranks_on_hosts(witnesses, partition.ranks);
    if (hearing.is_garbled()) {
        const int rank = witnesses.size() == 1 ? witnesses[0] : -1;
        return {Verdict::corrupt, rank, rank < 0 ? "" : partition.ranks[rank].host,
                fmt::format("in {}, {} received wrong data in the allgather of the members' numbers.", partition.name,
                            who)};
    }
    // Whether the library went wrong at the stranger or at its hosts cannot be told.
    return {
        Verdict::error, -1, "",
        fmt::format(
            "in {}, the communicator of {} has the wrong members. It should be {}, but {}. Nothing more ran in {}.",
            partition.name, who, numbered_ranks(members_of(witnesses[0], partition)), hearing.fault, partition.name)};
}

/// When all ranks are alike, none of them is at fault.
Finding census_error(const std::vector<int>& numbers, const std::vector<Rank>& ranks, std::string_view asked,
                     std::string_view done) {
    if (numbers.size() == ranks.size())
        return {Verdict::error, -1, "", fmt::format("{}, but every rank {}", asked, done)};
    const std::vector<std::string> hosts = hosts_holding(numbers, ranks);
    return {Verdict::error, numbers.size() == 1 ? numbers[0] : -1, hosts.size() == 1 ? hosts[0] : "",
            fmt::format("{}, but {} {}", asked, ranks_on_hosts(numbers, ranks), done)};
}

void judge_connections(const std::vector<CommunicatorCount>& census, const std::vector<Rank>& ranks, bool must_be_lazy,
                       CountOutcome& outcome) {
    if (census.size() == 1) return;  // it has nobody to connect to
    std::vector<int> eager;
    for (int rank = 0; rank < std::ssize(census); ++rank) {
        if (census[rank].connected_eagerly) eager.push_back(rank);
    }
    if (std::ranges::all_of(census, &CommunicatorCount::is_from_log)) {
        outcome.facts.emplace_back("connect", eager.empty()                   ? "lazy"
                                              : eager.size() == census.size() ? "eager"
                                                                              : "mixed");
    } else if (must_be_lazy) {
        outcome.findings.push_back(
            {Verdict::incomplete, -1, "",
             "NCCL's log could not be read, so whether it followed --connect lazy cannot be told."});
    }
    if (!must_be_lazy || eager.empty()) return;
    outcome.findings.push_back(census_error(eager, ranks, "--connect is lazy",
                                            "connected at creation. NCCL waits for the first call only from 2.22, and "
                                            "with its cuMem allocator: check NCCL_CUMEM_ENABLE and the driver."));
}

}  // namespace

std::uint64_t tag_of(int rank, std::uint64_t seed) {
    // Never 0, and another for each rank.
    std::minstd_rand seal((seed % std::minstd_rand::max() + rank) % std::minstd_rand::max() + 1);
    seal.discard(2);
    return std::uint64_t{seal()} << seal_shift | static_cast<std::uint32_t>(rank);
}

std::vector<int> members_of(int rank, const Partition& partition) {
    std::vector<int> fellows;
    for (const Rank& other : partition.ranks) {
        if (other.group == partition.ranks[rank].group) fellows.push_back(other.rank);
    }
    return fellows;
}

std::optional<MembershipError> check_members(int rank, const Partition& partition,
                                             const std::vector<std::uint64_t>& badges, std::uint64_t seed) {
    constexpr int garbled = -1;
    std::vector<int> heard;
    for (const std::uint64_t badge : badges) {
        const auto number = static_cast<std::int32_t>(badge);
        const bool is_sound = number >= 0 && number < std::ssize(partition.ranks) && badge == tag_of(number, seed);
        heard.push_back(is_sound ? number : garbled);
    }
    const std::vector<int> fellows = members_of(rank, partition);
    if (heard == fellows) return std::nullopt;
    return MembershipError{rank, std::hash<std::string>{}(fmt::format("{}", fmt::join(heard, ","))),
                           std::ranges::count(heard, garbled) > 0 ? "" : fault_in(heard, fellows, partition.ranks)};
}

std::vector<Finding> judge_members(const Partition& partition, const std::vector<MembershipError>& hearings) {
    struct Witnesses {
        const MembershipError* hearing = nullptr;
        std::vector<int> ranks;
    };
    // Wording one takes a pass over all ranks, so only those that are kept are worded: the garbled first.
    std::map<std::tuple<bool, int, std::uint64_t>, Witnesses> witnesses_of;
    for (const MembershipError& hearing : hearings) {
        Witnesses& alike = witnesses_of[{!hearing.is_garbled(), partition.ranks[hearing.rank].group, hearing.digest}];
        alike.hearing = &hearing;
        alike.ranks.push_back(hearing.rank);
    }
    std::vector<Finding> findings;
    for (const auto& [key, alike] : witnesses_of) {
        if (findings.size() < most_member_findings)
            findings.push_back(member_finding(partition, alike.ranks, *alike.hearing));
    }
    if (findings.size() == witnesses_of.size()) return findings;
    const std::string rest = count_of(witnesses_of.size() - findings.size(), "more communicator");
    findings.push_back(
        {Verdict::error, -1, "", fmt::format("in {}, {} failed the check of members.", partition.name, rest)});
    return findings;
}

CountOutcome judge_counts(const std::vector<CommunicatorCount>& census, const std::vector<Rank>& ranks,
                          std::optional<int> expected, bool must_be_lazy) {
    CountOutcome outcome;
    judge_connections(census, ranks, must_be_lazy, outcome);
    std::map<int, std::vector<int>> holders;
    for (int rank = 0; rank < std::ssize(census); ++rank) holders[census[rank].created].push_back(rank);
    std::vector<std::string> counts;
    for (const auto& [count, numbers] : holders) {
        counts.push_back(fmt::format("{} on {}", count, holders.size() == 1 ? "every rank" : numbered_ranks(numbers)));
        if (!expected || count == *expected) continue;
        outcome.findings.push_back(census_error(numbers, ranks, fmt::format("--expect-communicators is {}", *expected),
                                                fmt::format("created {}, the world's included.", count)));
    }
    outcome.facts.emplace_back("count", fmt::format("{}", fmt::join(counts, "; ")));
    outcome.facts.emplace_back("counted_from", std::ranges::all_of(census, &CommunicatorCount::is_from_log)
                                                   ? "NCCL's log"
                                                   : "the communicators that answered");
    return outcome;
}

}  // namespace rollcall::diagnose
