#include "report/model/run_detail.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/condensed.hpp"
#include "core/fabric_record.hpp"
#include "core/fact_keys.hpp"
#include "core/statistics.hpp"
#include "report/model/run_summary.hpp"

namespace rollcall::reports {
namespace {

auto curve_key(const Row& row) { return std::tie(row.dtype, row.op, row.root, row.in_place); }

void add_to_curve(Curve& curve, const Row& row) {
    const auto position = std::ranges::lower_bound(curve.points, row.bytes, {}, &CurvePoint::bytes);
    CurvePoint point{row.bytes, row.time_us, row.time_min_us, row.time_max_us, row.algbw, row.busbw, row.wrong};
    point.choice = row.choice;
    if (position == curve.points.end() || position->bytes != row.bytes) {
        curve.points.insert(position, point);
        return;
    }
    if (position->slowest_rank().time_us >= point.slowest_rank().time_us) point = *position;
    point.wrong = add_wrong(position->wrong, row.wrong);
    point.cycles = position->cycles + 1;
    *position = point;
}

std::optional<RankTimes> rank_times_in(const Row& row, const std::vector<Rank>& ranks) {
    std::map<int, std::string> host_of;
    for (const Rank& rank : ranks) host_of[rank.rank] = rank.host;

    RankTimes rank_times{describe(row)};
    std::vector<double> times;
    std::map<std::string, std::vector<double>> times_on;
    for (int rank = 0; rank < std::ssize(row.rank_times_us); ++rank) {
        const double time_us = row.rank_times_us[rank];
        if (!std::isfinite(time_us)) continue;
        rank_times.ranks.push_back({rank, host_of[rank], time_us});
        times.push_back(time_us);
        times_on[host_of[rank]].push_back(time_us);
    }
    if (times.size() < 2) return std::nullopt;

    // The lower of two middle times, so that the slower of two ranks is not compared with itself.
    std::ranges::sort(times);
    rank_times.median_us = times[(times.size() - 1) / 2];
    for (const auto& [host, own] : times_on) rank_times.hosts.push_back({host, statistics_of(own).mean});
    std::ranges::stable_sort(rank_times.ranks, std::greater{}, &RankTime::time_us);
    std::ranges::stable_sort(rank_times.hosts, std::greater{}, &HostTime::time_us);
    return rank_times;
}

std::optional<TimeSeries> time_series_of(const Row& chosen, const std::vector<Row>& rows) {
    TimeSeries time_series{describe(chosen)};
    for (const Row& row : rows) {
        if (row.bytes != chosen.bytes || curve_key(row) != curve_key(chosen)) continue;
        time_series.cycle_times.push_back({row.cycle, row.time_us, row.summary});
    }
    const bool has_several_cycles = time_series.cycle_times.front().cycle != time_series.cycle_times.back().cycle;
    return has_several_cycles || chosen.summary.samples > 0 ? std::optional(time_series) : std::nullopt;
}

}  // namespace

std::vector<Curve> curves_of(const std::vector<Row>& rows) {
    std::vector<Curve> curves;
    std::map<decltype(curve_key(rows[0])), std::size_t> index_of;
    for (const Row& row : rows) {
        const auto [entry, is_new] = index_of.try_emplace(curve_key(row), curves.size());
        if (is_new) curves.push_back({row.dtype, row.op, row.root, row.in_place, row.staged});
        add_to_curve(curves[entry->second], row);
    }
    return curves;
}

RunDetail detail_of(const RunRecord& record) {
    RunDetail detail{.run = record.run,
                     .curves = curves_of(record.rows),
                     .published = published_for(record),
                     .inventory = inventory_of(record),
                     .ranks = record.ranks,
                     .settings = settings_of(record),
                     .communicators = record.communicators,
                     .fabric = fabric_detail_of(record),
                     .parts = record.parts,
                     .gpu_events = record.gpu_events,
                     .burn = burn_detail_of(record),
                     .replay = replay_detail_of(record),
                     .tuning = tuning_detail_of(record)};
    for (const Fact& fact : record.facts) {
        if (fact.key == Fact::note_key || fact.key == closing_note_key || fact.key == baseline_note_key ||
            fact.key == fabric_note_key)
            detail.notes.push_back((fact.host.empty() ? "" : fact.host + ": ") + fact.value);
    }
    detail.is_condensed = is_condensed(record);
    if (detail.is_condensed) {
        // These would list a few hosts as if they were all.
        detail.inventory.clear();
        detail.ranks.clear();
        detail.parts.clear();
    }
    if (record.rows.empty()) return detail;

    const Row& chosen = *std::ranges::max_element(
        record.rows, {}, [](const Row& row) { return std::tuple(row.bytes, !row.staged, row.time_us); });
    detail.rank_times = rank_times_in(chosen, record.ranks);
    detail.time_series = time_series_of(chosen, record.rows);
    return detail;
}

}  // namespace rollcall::reports
