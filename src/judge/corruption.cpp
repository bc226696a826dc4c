#include "judge/corruption.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/data_type.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// A fault that reaches thousands of ranks, each differently, must still be readable.
constexpr std::size_t most_findings = 16;

using Alike = std::vector<Mismatch>;

std::vector<Alike> group_alike(const std::vector<Mismatch>& mismatches) {
    std::vector<Alike> groups;
    std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>, std::size_t> index_of;
    for (const Mismatch& one : mismatches) {
        const auto [entry, is_new] =
            index_of.emplace(std::tuple(one.offset_bytes, one.expected_bits, one.actual_bits), groups.size());
        if (is_new) groups.emplace_back();
        groups[entry->second].push_back(one);
    }
    return groups;
}

/// A finding whose text is, so far, only who holds the wrong data.
Finding holders_of(const Alike& group, const std::vector<Rank>& ranks) {
    if (group.size() == 1) {
        const Rank& rank = ranks[group[0].rank];
        return {Verdict::corrupt, rank.rank, rank.host, describe(rank) + " holds"};
    }
    std::vector<int> numbers;
    std::set<std::string> hosts;
    for (const Mismatch& one : group) {
        numbers.push_back(one.rank);
        hosts.insert(ranks[one.rank].host);
    }
    return {Verdict::corrupt, -1, "",
            fmt::format("ranks {} on {} hold", fold_ranges(numbers), list_of({hosts.begin(), hosts.end()}))};
}

/// A rank that holds wrong data need not be the one that spoilt it.
std::string_view caveat(const Alike& group, std::size_t groups) {
    if (group.size() > 1) return " They agree on it, so it arose before it reached them; where cannot be told.";
    return groups > 1 ? " Other ranks hold wrong data too, so it may have arisen elsewhere." : "";
}

}  // namespace

std::vector<Finding> judge_mismatches(const Row& row, const std::vector<Mismatch>& mismatches,
                                      const std::vector<Rank>& ranks, std::string_view repeat_command) {
    const std::uint64_t element_bytes = bytes_of(parse_data_type(row.dtype));
    const std::vector<Alike> groups = group_alike(mismatches);
    std::vector<Finding> findings;
    Alike rest;
    for (const Alike& group : groups) {
        if (findings.size() == most_findings) {
            rest.insert(rest.end(), group.begin(), group.end());
            continue;
        }
        std::uint64_t wrong = 0;
        for (const Mismatch& one : group) wrong += one.wrong;
        const Mismatch& first = group[0];
        Finding finding = holders_of(group, ranks);
        finding.text += fmt::format(
            " {} at {}. The first is at byte offset {} (element {}): expected 0x{:0{}x}, actual 0x{:0{}x}.{} Repeat "
            "with: {}",
            count_of(wrong, "wrong element"), describe(row), first.offset_bytes, first.offset_bytes / element_bytes,
            first.expected_bits, 2 * element_bytes, first.actual_bits, 2 * element_bytes, caveat(group, groups.size()),
            repeat_command);
        findings.push_back(finding);
    }
    if (!rest.empty()) {
        findings.push_back(holders_of(rest, ranks));
        findings.back().text += fmt::format(" wrong elements too at {}.", describe(row));
    }
    return findings;
}

}  // namespace rollcall
