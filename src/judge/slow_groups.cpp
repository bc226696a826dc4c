#include "judge/slow_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/host_names.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"
#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

/// Half of a link's lanes give a factor of nearly 2, and healthy groups differ by a few percent.
constexpr double far_slower_factor = 1.5;
/// Calls of a few microseconds differ by that factor for no lasting reason.
constexpr double min_group_delay_us = 10;
/// The upper quartile is still a healthy group's when most groups are slow.
constexpr double reference_quantile = 0.75;

/// How often one group was far slower than its peers, and the worst time.
struct GroupSlowdown {
    std::size_t slow_rows = 0;
    const Row* worst_row = nullptr;
    double busbw = 0;
    double peers_busbw = 0;

    double factor() const { return slow_rows == 0 ? 0 : peers_busbw / busbw; }
};

/// Sets of places in `groups`. Between hosts, busbw grows with the ranks on each host, since each brings its NIC.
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
    std::vector<int> numbers;
    std::set<std::string> hosts;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        if (slowdowns[nth].slow_rows == 0) continue;
        numbers.push_back(groups[nth].number);
        hosts.insert(groups[nth].hosts.begin(), groups[nth].hosts.end());
    }
    if (numbers.empty()) return "";

    const auto worst = std::ranges::max_element(slowdowns, {}, &GroupSlowdown::factor);
    const GroupOnHosts& slowest = groups[worst - slowdowns.begin()];
    const std::string subject = numbers.size() == 1 ? describe(slowest) + " is"
                                                    : fmt::format("groups {} (on {}) are", fold_ranges(numbers),
                                                                  name_hosts({hosts.begin(), hosts.end()}));
    return fmt::format(
        "{} far slower than the other groups. Run fabric_test to find the GPU, NIC or link at fault. At {}, the busbw "
        "of group {} is {:.4g} GB/s, against {:.4g}.",
        subject, describe(*worst->worst_row), slowest.number, worst->busbw, worst->peers_busbw);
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
    // One disturbed row does not make a group slow.
    for (GroupSlowdown& slowdown : slowdowns) {
        if (2 * slowdown.slow_rows <= compared_rows) slowdown = {};
    }
    return describe_slowdowns(groups, slowdowns);
}

}  // namespace rollcall
