#include "judge/host_speeds.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/fabric_record.hpp"
#include "core/quantile.hpp"
#include "core/replay_rows.hpp"

namespace rollcall {
namespace {

/// The rates of some parts, by what they did. Parts that did the same are peers.
template <class Work>
using RatesByWork = std::map<Work, std::map<int, std::vector<double>>>;

double highest_rate(const std::vector<double>& rates) { return std::ranges::max(rates); }
double median_rate(const std::vector<double>& rates) { return quantile(rates, 0.5); }

/// For each part that has peers, the lowest of its rates over their median. `rate_of` joins a part's measurements.
template <class Work>
std::map<int, double> lowest_ratios(const RatesByWork<Work>& rates, double (*rate_of)(const std::vector<double>&)) {
    std::map<int, double> ratios;
    for (const auto& [work, by_part] : rates) {
        if (by_part.size() < 2) continue;
        std::vector<double> all;
        all.reserve(by_part.size());
        for (const auto& [part, own] : by_part) all.push_back(rate_of(own));
        const double median = median_rate(all);
        auto rate = all.begin();
        for (const auto& [part, own] : by_part) ratios[part] = lower_measured(ratios[part], *rate++ / median);
    }
    return ratios;
}

std::vector<double> lowest_by_host(const std::map<int, double>& ratios, const RunHosts& hosts,
                                   std::int32_t Rank::*part) {
    std::vector<double> figures(hosts.all().size());
    for (const RunHost& host : hosts.all()) {
        double& figure = figures[hosts.index_of(host)];
        for (const Rank* rank : host.ranks) {
            if (const auto ratio = ratios.find(rank->*part); ratio != ratios.end())
                figure = lower_measured(figure, ratio->second);
        }
    }
    return figures;
}

bool is_measured_rate(double rate) { return std::isfinite(rate) && rate > 0; }

const Rank* rank_numbered(const RunRecord& record, int number) {
    return number >= 0 && number < std::ssize(record.ranks) ? &record.ranks[number] : nullptr;
}

/// A rail's highest rate counts, because a slow partner lowers the others.
std::map<int, double> rail_ratios(const RunRecord& record) {
    RatesByWork<std::tuple<std::string_view, std::string_view, int>> rates;
    for (const ExperimentRow& each : record.experiments) {
        const bool is_between_hosts = each.scope == ExperimentRow::rails || each.scope == ExperimentRow::nvlink;
        if (each.is_group() || !is_between_hosts || busbw_of(each) == 0) continue;
        for (const auto& [number, rail] : {std::pair(each.rank_a, each.rail_a), std::pair(each.rank_b, each.rail_b)}) {
            if (const Rank* rank = rank_numbered(record, number))
                rates[{each.scope, rank->model, rail}][number].push_back(busbw_of(each));
        }
    }
    return lowest_ratios(rates, highest_rate);
}

/// Groups are peers if they have as many ranks and hosts, and GPUs of the same model.
std::map<int, double> group_ratios(const RunRecord& record) {
    if (record.rows.empty() || record.rows.front().groups.size() < 2) return {};
    std::map<int, std::set<std::string_view>> hosts_in;
    std::map<int, std::string_view> model_in;
    for (const Rank& rank : record.ranks) {
        hosts_in[rank.group].insert(rank.host);
        model_in[rank.group] = rank.model;
    }
    const std::uint64_t largest = std::ranges::max_element(record.rows, {}, &Row::bytes)->bytes;
    RatesByWork<std::tuple<int, std::size_t, std::string_view>> rates;
    for (const Row& row : record.rows) {
        for (const GroupRow& each : row.groups) {
            if (row.bytes == largest && is_measured_rate(each.busbw))
                rates[{each.ranks, hosts_in[each.group].size(), model_in[each.group]}][each.group].push_back(
                    each.busbw);
        }
    }
    return lowest_ratios(rates, median_rate);
}

}  // namespace

std::vector<double> compute_against_peers(const RunRecord& record, const RunHosts& hosts) {
    // A replay times its products alone for only a moment.
    if (record.run.test == replay_test) return std::vector<double>(hosts.all().size());
    RatesByWork<std::tuple<std::string_view, std::string_view, std::string_view>> rates;
    for (const BurnRow& row : record.burn_rows) {
        const Rank* const rank = rank_numbered(record, row.rank);
        if (row.phase == BurnRow::compute && is_measured_rate(row.rate) && rank != nullptr && rank->device >= 0)
            rates[{rank->model, row.work, row.shape}][row.rank].push_back(row.rate);
    }
    return lowest_by_host(lowest_ratios(rates, median_rate), hosts, &Rank::rank);
}

std::vector<double> network_against_peers(const RunRecord& record, const RunHosts& hosts) {
    return record.experiments.empty() ? lowest_by_host(group_ratios(record), hosts, &Rank::group)
                                      : lowest_by_host(rail_ratios(record), hosts, &Rank::rank);
}

}  // namespace rollcall
