#include "ranks/split.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using SplitKind = SplitRule::Kind;

struct Spelling {
    SplitKind kind;
    std::string_view word;
    std::string_view symbol;
};

constexpr Spelling spellings[] = {{SplitKind::bit_and, "AND", "&"},
                                  {SplitKind::bit_or, "OR", "|"},
                                  {SplitKind::modulo, "MOD", "%"},
                                  {SplitKind::divide, "DIV", "/"}};

/// Bits that no rank's number has are dropped, so that a mask of all ones works.
std::optional<int> operand_of(std::optional<std::uint64_t> number, SplitKind kind) {
    constexpr std::uint64_t most = std::numeric_limits<int>::max();
    if (!number) return std::nullopt;
    if (kind == SplitKind::bit_and || kind == SplitKind::bit_or) return static_cast<int>(*number & most);
    return *number == 0 ? std::nullopt : std::optional(static_cast<int>(std::min(*number, most)));
}

int group_by_arithmetic(const SplitRule& rule, int number) {
    switch (rule.kind) {
        case SplitKind::bit_and: return number & rule.operand;
        case SplitKind::bit_or: return number | rule.operand;
        case SplitKind::modulo: return number % rule.operand;
        case SplitKind::divide: return number / rule.operand;
        default: return 0;
    }
}

void assign_by_host_or_rail(SplitKind kind, std::vector<Rank>& ranks) {
    std::map<std::string_view, std::pair<int, std::vector<Rank*>>> hosts;
    for (Rank& rank : ranks) {
        hosts.try_emplace(rank.host, static_cast<int>(hosts.size()), std::vector<Rank*>{})
            .first->second.second.push_back(&rank);
    }
    for (auto& [name, host] : hosts) {
        auto& [number, members] = host;
        std::ranges::stable_sort(members, {}, &Rank::pci);
        int place = 0;
        for (Rank* rank : members) rank->group = kind == SplitKind::host ? number : place++;
    }
}

void assign_by_rule(const SplitRule& rule, std::vector<Rank>& ranks) {
    if (rule.kind == SplitKind::host || rule.kind == SplitKind::rail) return assign_by_host_or_rail(rule.kind, ranks);
    for (Rank& rank : ranks) rank.group = group_by_arithmetic(rule, rule.by_process ? rank.process : rank.rank);
}

void assign_within_sets_of_hosts(const SplitRule& rule, std::vector<Rank>& ranks, int group_hosts) {
    struct HostSet {
        std::vector<Rank> renumbered;  ///< with ranks and processes counted from 0 within the set
        std::vector<Rank*> originals;
        std::map<int, int> process_numbers;
    };
    std::map<std::string_view, int> host_numbers;
    std::map<int, HostSet> sets;
    const auto number_in = [](auto& numbers, const auto& key) {
        return numbers.try_emplace(key, static_cast<int>(numbers.size())).first->second;
    };
    for (Rank& rank : ranks) {
        HostSet& set = sets[number_in(host_numbers, rank.host) / group_hosts];
        Rank& copy = set.renumbered.emplace_back(rank);
        copy.rank = static_cast<int>(set.originals.size());
        copy.process = number_in(set.process_numbers, rank.process);
        set.originals.push_back(&rank);
    }
    std::map<std::pair<int, int>, int> group_numbers;
    for (auto& [number, set] : sets) {
        assign_by_rule(rule, set.renumbered);
        for (const Rank& copy : set.renumbered)
            set.originals[copy.rank]->group = number_in(group_numbers, std::pair(number, copy.group));
    }
}

}  // namespace

SplitRule parse_split(std::string_view text, bool by_process) {
    const std::string lower = to_lower(trim(text));
    if (!by_process && lower == "host") return {SplitKind::host};
    if (!by_process && lower == "rail") return {SplitKind::rail};
    for (const auto& [kind, word, symbol] : spellings) {
        const std::size_t length = lower.starts_with(symbol) ? 1 : lower.starts_with(to_lower(word)) ? word.size() : 0;
        const auto operand = operand_of(to_integer<std::uint64_t>(trim(std::string_view(lower).substr(length))), kind);
        if (length > 0 && operand) return {kind, *operand, by_process};
    }
    throw UsageError(fmt::format(
        "'{}' is not a split. Give {}AND, OR, MOD or DIV and a number, such as 'AND 0x7' or 'MOD 8'; MOD and DIV need "
        "1 or more.",
        text, by_process ? "" : "host, rail, or "));
}

SplitRule parse_split_mask(std::string_view text) {
    const std::string lower = to_lower(trim(text));
    const auto mask = to_integer<std::uint64_t>(lower.starts_with("0x") ? lower : "0x" + lower);
    if (const auto operand = operand_of(mask, SplitKind::bit_and)) return {SplitKind::bit_and, *operand, true};
    throw UsageError(fmt::format("'{}' is not a hexadecimal number, such as 0x7.", text));
}

std::string describe(const SplitRule& rule) {
    const auto* const spelling = std::ranges::find(spellings, rule.kind, &Spelling::kind);
    if (spelling != std::end(spellings)) {
        return fmt::format("{} {}{}", spelling->word, rule.operand, rule.by_process ? " by process" : "");
    }
    return rule.kind == SplitKind::host ? "host" : rule.kind == SplitKind::rail ? "rail" : "";
}

std::string describe(const SplitRule& rule, int group_hosts) {
    if (group_hosts == 0) return describe(rule);
    return count_of(group_hosts, "host") + (rule.kind == SplitKind::none ? "" : " and " + describe(rule));
}

void assign_groups(const SplitRule& rule, std::vector<Rank>& ranks, int group_hosts) {
    if (group_hosts == 0) return assign_by_rule(rule, ranks);
    assign_within_sets_of_hosts(rule, ranks, group_hosts);
}

}  // namespace rollcall
