#include "judge/slow_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/quantile.hpp"
#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

/// A link that has lost half of its lanes is nearly 2 times slower, and healthy groups differ by a few percent.
constexpr double far_slower_factor = 1.5;
/// Calls that take a few microseconds often differ by that factor by chance.
constexpr double min_group_delay_us = 10;
/// The upper quartile still belongs to a healthy group when most groups are slow.
constexpr double reference_quantile = 0.75;

/// In how many rows a group was far slower than comparable groups, and the worst of those rows.
struct GroupSlowdown {
    std::size_t slow_rows = 0;
    const Row* worst_row = nullptr;
    double busbw = 0;
    double peers_busbw = 0;

    double factor() const { return slow_rows == 0 ? 0 : peers_busbw / busbw; }
};

/// Returns sets of indexes into `groups`. Between hosts, busbw grows with the number of ranks on each host, since each
/// rank adds a NIC.
std::vector<std::vector<std::size_t>> comparable_groups(const std::vector<GroupOnHosts>& groups) {
    std::map<std::size_t, std::vector<std::size_t>> by_path;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        const std::size_t ranks = groups[nth].ranks.size();
        const std::size_t hosts = groups[nth].hosts.size();
        if (ranks > 1) by_path[hosts > 1 ? ranks / hosts : 0].push_back(nth);
    }
    std::vector<std::vector<std::size_t>> sets;
    sets.reserve(by_path.size());
    for (auto& [path, peers] : by_path) sets.push_back(std::move(peers));
    return sets;
}

void add_slowdowns(const Row& row, const std::vector<GroupOnHosts>& groups, const std::vector<std::size_t>& peers,
                   std::vector<GroupSlowdown>& slowdowns) {
    const auto speed_of = [&](std::size_t nth) { return speed_of_slowest(row, row.groups[nth], groups[nth]); };
    std::vector<double> rates(peers.size());
    std::ranges::transform(peers, rates.begin(), [&](std::size_t nth) { return speed_of(nth).busbw; });
    const double reference = quantile(rates, reference_quantile);
    for (const std::size_t nth : peers) {
        const auto [time_us, busbw] = speed_of(nth);
        if (busbw <= 0) continue;
        const double factor = reference / busbw;
        if (factor < far_slower_factor || time_us - time_us / factor < min_group_delay_us) continue;
        GroupSlowdown& slowdown = slowdowns[nth];
        if (factor > slowdown.factor()) slowdown = {slowdown.slow_rows, &row, busbw, reference};
        ++slowdown.slow_rows;
    }
}

std::string describe_slowdowns(const std::vector<GroupOnHosts>& groups, const std::vector<GroupSlowdown>& slowdowns) {
    std::vector<const GroupOnHosts*> slow;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        if (slowdowns[nth].slow_rows > 0) slow.push_back(&groups[nth]);
    }
    if (slow.empty()) return "";

    const auto worst = std::ranges::max_element(slowdowns, {}, &GroupSlowdown::factor);
    return fmt::format(
        "{} {} far slower than the other groups. Run fabric_test to find the GPU, NIC or link at fault. At {}, the "
        "busbw of group {} is {:.4g} GB/s, against {:.4g}.{}",
        describe(slow), slow.size() == 1 ? "is" : "are", describe(*worst->worst_row),
        groups[worst - slowdowns.begin()].number, worst->busbw, worst->peers_busbw, choice_remark(*worst->worst_row));
}

}  // namespace

std::string slow_groups_note(const std::vector<Row>& rows, const std::vector<Rank>& ranks) {
    const std::vector<GroupOnHosts> groups = groups_on_hosts(ranks);
    if (rows.empty() || groups.size() < 2) return "";
    const auto sets = comparable_groups(groups);
    const std::uint64_t largest = std::ranges::max_element(rows, {}, &Row::bytes)->bytes;

    std::vector<GroupSlowdown> slowdowns(groups.size());
    std::size_t compared_rows = 0;
    for (const Row& row : rows) {
        if (row.bytes != largest || row.groups.size() != groups.size()) continue;
        ++compared_rows;
        for (const std::vector<std::size_t>& peers : sets) add_slowdowns(row, groups, peers, slowdowns);
    }
    // A group counts as slow only if it is slow in most rows.
    for (GroupSlowdown& slowdown : slowdowns) {
        if (2 * slowdown.slow_rows <= compared_rows) slowdown = {};
    }
    return describe_slowdowns(groups, slowdowns);
}

}  // namespace rollcall
