#include "report/page/heat_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "report/model/wording.hpp"

namespace rollcall::reports {
namespace {

constexpr int max_hosts_with_own_row = 32;
constexpr int max_columns_with_figures = 16;

/// Which row each host is in.
struct HostAxis {
    std::vector<int> row_of;
    std::vector<TileRow> rows;  ///< with no tiles yet
    std::string remark;
};

HostAxis host_axis_of(const std::vector<FabricHost>& hosts) {
    const int count = static_cast<int>(hosts.size());
    const bool all_fit = count <= max_tiles_across;
    std::vector<int> order = worst_first(hosts);
    const int with_own_row = all_fit ? count : max_hosts_with_own_row;
    std::sort(order.begin() + (all_fit ? 0 : with_own_row), order.end());

    HostAxis axis{std::vector<int>(count)};
    const auto add_row = [&](int first, int end) {
        const std::string& name = hosts[order[first]].host;
        TileRow row{end - first == 1 ? name : fmt::format("{} +{}", name, end - first - 1)};
        for (int nth = first; nth < end; ++nth) {
            axis.row_of[order[nth]] = static_cast<int>(axis.rows.size());
            row.is_bad = row.is_bad || hosts[order[nth]].status == "bad";
        }
        axis.rows.push_back(std::move(row));
    };
    for (int nth = 0; nth < with_own_row; ++nth) add_row(nth, nth + 1);
    if (all_fit) return axis;
    constexpr int bands = max_tiles_across - max_hosts_with_own_row;
    for (int band = 0; band < bands; ++band) {
        add_row(with_own_row + (count - with_own_row) * band / bands,
                with_own_row + (count - with_own_row) * (band + 1) / bands);
    }
    axis.remark = fmt::format(
        " The {} worst of {} come first. The other hosts share rows, and each tile shows their worst result.",
        with_own_row, amount_text(count, "host"));
    return axis;
}

/// The worst of the readings that share a tile.
struct WorstReading {
    const PairBandwidth* reading = nullptr;
    int from = 0;
    int to = 0;
    int rail = 0;
    bool has_failures = false;

    void offer(const PairBandwidth& offered, int its_from, int its_to, int its_rail) {
        if (offered.experiments == 0) return;
        const bool failed = has_failures || offered.failures > 0;
        const auto sort_key = [](const PairBandwidth& each) { return std::pair(each.score(), -each.failures); };
        if (reading == nullptr || sort_key(offered) < sort_key(*reading))
            *this = {&offered, its_from, its_to, its_rail};
        has_failures = failed;
    }
};

int percent_of(double share) { return static_cast<int>(std::lround(std::min(100 * share, 1e6))); }

Tile tile_of(const WorstReading& worst, std::string at, bool has_room) {
    const PairBandwidth& reading = *worst.reading;
    Tile tile{.at = std::move(at), .value = reading_text(reading)};
    if (!reading.busbw || !reading.share) {
        tile.tone = "broken";
        tile.text = has_room ? reading.failure : std::string(1, static_cast<char>(std::toupper(reading.failure[0])));
        return tile;
    }
    // page.html has the same steps in its legend.
    constexpr int steps[] = {95, 90, 80, 60};
    const int percent = percent_of(*reading.share);
    tile.tone = fmt::format("h{}", std::ranges::count_if(steps, [&](int step) { return percent < step; }));
    tile.text = has_room ? format_busbw(*reading.busbw) : "";
    tile.is_marked = worst.has_failures;
    if (worst.has_failures && reading.failures == 0) tile.value += "; another link that shares this tile had a failure";
    return tile;
}

void fill_map(HeatMap& map, const HostAxis& axis, const std::vector<WorstReading>& worst, const auto& name_of) {
    const std::size_t columns = map.columns.size();
    map.remark += axis.remark;
    map.rows = axis.rows;
    for (std::size_t index = 0; index < worst.size(); ++index) {
        const WorstReading& each = worst[index];
        map.rows[index / columns].tiles.push_back(
            each.reading == nullptr ? Tile{} : tile_of(each, name_of(each), columns <= max_columns_with_figures));
    }
}

HeatMap port_map(HeatMap map, const std::vector<FabricHost>& hosts, const HostAxis& axis,
                 std::vector<PairBandwidth> FabricHost::*readings) {
    int rails = 0;
    for (const FabricHost& host : hosts) rails = std::max(rails, static_cast<int>((host.*readings).size()));
    if (rails == 0) return map;
    const int each = (rails + max_tiles_across - 1) / max_tiles_across;
    for (int rail = 0; rail < rails; rail += each) map.columns.push_back(std::to_string(rail));
    if (each > 1) map.remark += fmt::format(" Each column covers {} rails, and shows their worst result.", each);

    std::vector<WorstReading> worst(axis.rows.size() * map.columns.size());
    for (int host = 0; host < std::ssize(hosts); ++host) {
        const std::vector<PairBandwidth>& own = hosts[host].*readings;
        for (int rail = 0; rail < std::ssize(own); ++rail) {
            worst[axis.row_of[host] * map.columns.size() + rail / each].offer(own[rail], host, host, rail);
        }
    }
    fill_map(map, axis, worst,
             [&](const WorstReading& one) { return fmt::format("{}, rail {}", hosts[one.from].host, one.rail); });
    return map;
}

HeatMap pair_map(const FabricDetail& detail, const HostAxis& axis) {
    HeatMap map{.title = "Host × host",
                .subtitle = "from the row's host to the column's, GB/s",
                .remark =
                    "A tile shows the pair's slowest rail. The search measures only the pairs that it needs. To "
                    "measure every pair, add --all-pairs.",
                .is_of_pairs = true};
    if (detail.paths.empty()) return map;
    for (const TileRow& row : axis.rows) map.columns.push_back(row.label);
    std::vector<WorstReading> worst(axis.rows.size() * axis.rows.size());
    for (const auto& [from, to, rail, reading] : detail.paths) {
        worst[axis.row_of[from] * axis.rows.size() + axis.row_of[to]].offer(reading, from, to, rail);
    }
    fill_map(map, axis, worst, [&](const WorstReading& one) {
        return fmt::format("{} → {}, rail {}", detail.hosts[one.from].host, detail.hosts[one.to].host, one.rail);
    });
    return map;
}

}  // namespace

std::vector<HeatMap> heat_maps_of(const FabricDetail& detail) {
    const HostAxis axis = host_axis_of(detail.hosts);
    std::vector<HeatMap> maps{
        port_map({"Host × rail", "between hosts, GB/s",
                  "Each tile shows the rail's best result, so that a slow partner does not make the rail look slow."},
                 detail.hosts, axis, &FabricHost::rails),
        port_map({"Within each host", "by rail, GB/s",
                  "Each tile shows the best result of one GPU or process with another on the same host."},
                 detail.hosts, axis, &FabricHost::within),
        pair_map(detail, axis)};
    std::erase_if(maps, [](const HeatMap& map) { return map.rows.empty(); });
    return maps;
}

std::string reading_text(const PairBandwidth& reading) {
    if (reading.experiments == 0) return "not measured";
    std::string failures = fmt::format("{} in {} of {}", reading.failure, reading.failures,
                                       amount_text(reading.experiments, "experiment"));
    if (!reading.busbw || !reading.share) return failures;
    return fmt::format("{} GB/s, {}% of its peers{}", format_busbw(*reading.busbw), percent_of(*reading.share),
                       reading.failures > 0 ? "; " + failures : "");
}

}  // namespace rollcall::reports
