#include "judge/host_groups.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/quantile.hpp"
#include "core/text.hpp"
#include "judge/limits.hpp"

namespace rollcall {
namespace {

/// A short call is slower by a few microseconds for each further switch on its path, and by chance.
constexpr double min_delay_per_host_us = 10;
/// The upper quartile still belongs to a healthy group when most groups are slow.
constexpr double healthy_quantile = 0.75;

/// It is stored, so it must not change.
constexpr const char* slow_groups_key = "groups.slow";

using GroupIndexes = std::vector<std::size_t>;
/// The cycles of one type, op, root and placement.
using Repeats = std::vector<const Row*>;

std::vector<GroupIndexes> sets_of_peers(const std::vector<GroupComparison>& groups, const std::vector<Rank>& ranks) {
    using Place = std::pair<int, std::string_view>;
    std::map<std::string_view, int> ranks_on;
    std::map<int, Place> place_of;
    for (const Rank& rank : ranks) place_of[rank.rank] = {ranks_on[rank.host]++, rank.model};

    std::map<std::pair<std::size_t, std::vector<Place>>, GroupIndexes> by_kind;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        const GroupOnHosts& group = groups[nth].group;
        std::vector<Place> places(group.ranks.size());
        std::ranges::transform(group.ranks, places.begin(), [&](int rank) { return place_of[rank]; });
        std::ranges::sort(places);
        if (places.size() > 1) by_kind[{group.hosts.size(), places}].push_back(nth);
    }
    std::vector<GroupIndexes> sets;
    for (auto& [kind, peers] : by_kind) {
        if (peers.size() > 1) sets.push_back(std::move(peers));
    }
    return sets;
}

std::vector<Repeats> repeats_at_largest_size(const std::vector<Row>& rows, std::size_t groups) {
    if (rows.empty()) return {};
    const std::uint64_t largest = std::ranges::max_element(rows, {}, &Row::bytes)->bytes;
    // A staged row's time includes a copy, which says nothing about a link.
    const bool all_staged = std::ranges::all_of(rows, &Row::staged);
    std::map<std::tuple<std::string_view, std::string_view, int, bool>, Repeats> by_call;
    for (const Row& row : rows) {
        if (row.bytes > 0 && row.bytes == largest && row.groups.size() == groups && (all_staged || !row.staged))
            by_call[{row.dtype, row.op, row.root, row.in_place}].push_back(&row);
    }
    std::vector<Repeats> all;
    all.reserve(by_call.size());
    for (auto& [call, repeats] : by_call) all.push_back(std::move(repeats));
    return all;
}

/// Noise only slows a call, so a group's best time is held against its peers' usual one. Returns the slow groups.
GroupIndexes compare_repeats(const Repeats& repeats, const GroupIndexes& peers, double tolerance,
                             std::vector<GroupComparison>& groups) {
    std::vector<Speed> best;
    std::vector<double> usual;
    for (const std::size_t nth : peers) {
        std::vector<Speed> speeds;
        for (const Row* row : repeats) speeds.push_back(speed_of_slowest(*row, row->groups[nth], groups[nth].group));
        std::ranges::sort(speeds, {}, &Speed::busbw);
        best.push_back(speeds.back());
        usual.push_back(speeds[speeds.size() / 2].busbw);
    }
    const double reference = quantile(usual, healthy_quantile);
    GroupIndexes slow;
    for (std::size_t i = 0; i < peers.size() && reference > 0; ++i) {
        GroupComparison& each = groups[peers[i]];
        const double share = best[i].busbw / reference;
        if (each.row == nullptr || share < each.busbw / each.peers_busbw) {
            each.busbw = best[i].busbw;
            each.peers_busbw = reference;
            each.row = repeats.front();
        }
        const double min_delay_us = min_delay_per_host_us * static_cast<double>(each.group.hosts.size());
        if (share < 1 - tolerance && best[i].time_us * (1 - share) >= min_delay_us) slow.push_back(peers[i]);
    }
    return slow;
}

Finding slow_group_finding(const GroupComparison& slow, bool may_blame) {
    const std::vector<std::string>& hosts = slow.group.hosts;
    const double percent = 100 * (1 - slow.busbw / slow.peers_busbw);
    const bool blames_host = may_blame && slow.is_outlier && hosts.size() == 1;
    return {.kind = Verdict::slow,
            .host = blames_host ? hosts.front() : "",
            .text = fmt::format("{} is {:.0f}% slower than the other groups. Run fabric_test to find the GPU, NIC or "
                                "link at fault. Its best busbw at {} is {:.4g} GB/s, against {:.4g}.{}",
                                describe(slow.group), percent, describe(*slow.row), slow.busbw, slow.peers_busbw,
                                choice_remark(*slow.row)),
            .diagnosis = {.cause = blames_host ? Diagnosis::faulty_part : "",
                          .symptom = fmt::format("{:.0f}% slower in a collective", percent),
                          .next_step = "run fabric_test to find the part",
                          .value = slow.busbw,
                          .peer_value = slow.peers_busbw,
                          .unit = "GB/s",
                          .unix_time_s = slow.row->unix_time_s}};
}

}  // namespace

double default_group_tolerance(const std::vector<Rank>& ranks) {
    constexpr double in_host_memory = 0.5;
    return !ranks.empty() && ranks.front().device < 0 ? in_host_memory : group_tolerance_on_gpus;
}

std::vector<GroupComparison> compare_host_groups(const std::vector<Row>& rows, const std::vector<Rank>& ranks,
                                                 double tolerance) {
    std::vector<GroupComparison> groups;
    for (GroupOnHosts& group : groups_on_hosts(ranks)) groups.push_back({std::move(group)});
    const std::vector<Repeats> calls = repeats_at_largest_size(rows, groups.size());
    std::vector<std::size_t> slow_calls(groups.size());
    for (const GroupIndexes& peers : sets_of_peers(groups, ranks)) {
        for (const Repeats& repeats : calls) {
            for (const std::size_t nth : compare_repeats(repeats, peers, tolerance, groups)) ++slow_calls[nth];
        }
        const auto is_slow = [&](std::size_t nth) { return 2 * slow_calls[nth] > calls.size(); };
        const bool are_most_healthy = 2 * std::ranges::count_if(peers, is_slow) < std::ssize(peers);
        for (const std::size_t nth : peers) {
            groups[nth].is_ever_slow = slow_calls[nth] > 0;
            groups[nth].is_slow = is_slow(nth);
            groups[nth].is_outlier = is_slow(nth) && are_most_healthy;
        }
    }
    return groups;
}

std::vector<Finding> slow_group_findings(const std::vector<GroupComparison>& groups, bool may_blame) {
    std::vector<Finding> findings;
    for (const GroupComparison& each : groups) {
        if (each.is_slow) findings.push_back(slow_group_finding(each, may_blame));
    }
    std::ranges::stable_sort(findings, {},
                             [](const Finding& each) { return each.diagnosis.value / each.diagnosis.peer_value; });
    return findings;
}

std::vector<Fact> slow_group_facts(const RunRecord& record, const std::vector<GroupComparison>& groups) {
    std::set<int> numbers;
    for (const GroupComparison& each : groups) {
        if (each.is_slow) numbers.insert(each.group.number);
    }
    for (const LimitCase& each : evaluate_limits(record.run, record.rows, record.ranks).cases) {
        if (each.group >= 0 && !(each.busbw.miss.empty() && each.latency.miss.empty())) numbers.insert(each.group);
    }
    if (numbers.empty()) return {};
    return {{"", slow_groups_key, fmt::format("{}", fmt::join(numbers, ","))}};
}

std::set<std::string> hosts_in_slow_groups(const RunRecord& record) {
    const auto fact = std::ranges::find(record.facts, slow_groups_key, &Fact::key);
    if (fact == record.facts.end()) return {};
    std::set<int> numbers;
    for (const std::string& number : split_text(fact->value, ',')) numbers.insert(to_number<int>(number).value_or(-1));
    std::set<std::string> hosts;
    for (const Rank& rank : record.ranks) {
        if (numbers.contains(rank.group)) hosts.insert(rank.host);
    }
    return hosts;
}

std::string peerless_groups_note(const std::vector<GroupComparison>& groups) {
    std::vector<const GroupOnHosts*> peerless;
    for (const GroupComparison& each : groups) {
        if (each.row == nullptr && each.group.ranks.size() > 1) peerless.push_back(&each.group);
    }
    if (peerless.empty()) return "";
    return fmt::format(
        "the speed of {} was not compared, because no other group has as many hosts with the same GPU models.",
        describe(peerless));
}

}  // namespace rollcall
