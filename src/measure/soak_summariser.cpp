#include "measure/soak_summariser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/algorithm_names.hpp"
#include "core/statistics.hpp"
#include "judge/bimodal_times.hpp"
#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

constexpr double bucket_width = 0.005;
constexpr double shortest_us = 1e-3;

/// Each bandwidth is weighted by its time, so that dividing by the total time gives the bandwidth of the mean time.
void add_figures(auto& sum, const auto& pass) {
    sum.time_us += pass.time_us;
    sum.algbw += pass.algbw * pass.time_us;
    sum.busbw += pass.busbw * pass.time_us;
    sum.wrong += std::max<std::int64_t>(pass.wrong, 0);
}

void clear_figures(auto& sum) {
    sum.time_us = sum.algbw = sum.busbw = 0;
    sum.wrong = std::min<std::int64_t>(sum.wrong, 0);
}

void average_figures(auto& sum, double passes) {
    sum.algbw /= std::max(sum.time_us, shortest_us);
    sum.busbw /= std::max(sum.time_us, shortest_us);
    sum.time_us /= passes;
}

std::string case_of(const Row& row) {
    return fmt::format("{} {} {} {} {} {}", row.dtype, row.op, row.root, row.bytes, row.count, row.in_place);
}

Row empty_like(Row row) {
    clear_figures(row);
    for (GroupRow& group : row.groups) clear_figures(group);
    std::ranges::fill(row.rank_times_us, 0);
    row.cpu_time_us = 0;
    row.calls = {};
    row.iteration_times_us = {};
    return row;
}

Row mean_of(Row sum, double passes) {
    average_figures(sum, passes);
    for (GroupRow& group : sum.groups) average_figures(group, passes);
    for (double& time : sum.rank_times_us) time /= passes;
    sum.cpu_time_us /= passes;
    sum.time_min_us = std::ranges::min(sum.rank_times_us);
    sum.time_max_us = std::ranges::max(sum.rank_times_us);
    return sum;
}

/// Looks for two modes in the 100 percentiles. With fewer than 100 times, two modes could appear by chance.
std::optional<TwoModes> modes_in(const Histogram& times) {
    constexpr int percentiles = 100;
    if (times.count() < percentiles) return std::nullopt;
    std::vector<double> times_us(percentiles);
    for (int i = 0; i < percentiles; ++i) times_us[i] = times.percentile_us(i + 1);
    std::optional<TwoModes> modes = two_modes_of(std::move(times_us));
    if (!modes) return modes;
    modes->slow_count = modes->slow_count * times.count() / percentiles;
    modes->fast_count = times.count() - modes->slow_count;
    return modes;
}

}  // namespace

void Histogram::add(double time_us) {
    ++buckets_[static_cast<int>(std::lround(std::log(std::max(time_us, shortest_us)) / bucket_width))];
    best_us_ = count_++ == 0 ? time_us : std::min(best_us_, time_us);
    worst_us_ = std::max(worst_us_, time_us);
}

double Histogram::percentile_us(int percent) const {
    std::int64_t seen = 0;
    for (const auto& [bucket, count] : buckets_) {
        seen += count;
        if (100 * seen >= percent * count_) return std::clamp(std::exp(bucket * bucket_width), best_us_, worst_us_);
    }
    return 0;
}

bool SoakSummariser::is_slowest_yet(const Row& row, const std::vector<Rank>& ranks) {
    const std::vector<Group> groups = row.groups.empty() ? std::vector<Group>{} : groups_of(ranks);
    std::vector<double>& slowest = slowest_us_[case_of(row)];
    slowest.resize(row.groups.size() + 1);
    bool is_slowest = false;
    for (std::size_t i = 0; i < slowest.size(); ++i) {
        const double time_us =
            (i < row.groups.size() ? speed_of_slowest(row, row.groups[i], groups[i]) : speed_of_slowest(row)).time_us;
        is_slowest = is_slowest || time_us > slowest[i];
        slowest[i] = std::max(slowest[i], time_us);
    }
    return is_slowest;
}

void SoakSummariser::add(const Row& row) {
    const auto [entry, is_new] = index_of_.emplace(case_of(row), cases_.size());
    CaseTotals& totals = is_new ? cases_.emplace_back() : cases_[entry->second];
    Row& sum = totals.sum;
    if (totals.passes++ == 0) sum = empty_like(row);

    add_figures(sum, row);
    for (std::size_t i = 0; i < row.groups.size(); ++i) add_figures(sum.groups[i], row.groups[i]);
    for (std::size_t i = 0; i < row.rank_times_us.size(); ++i) sum.rank_times_us[i] += row.rank_times_us[i];
    sum.cpu_time_us += row.cpu_time_us;
    sum.calls += row.calls;
    sum.choice = common_choice(sum.choice, row.choice);
    sum.unix_time_s = row.unix_time_s;
    // A graph's iterations are timed only as a whole.
    for (const double time_us : row.iterations() > 0 ? slowest_by_iteration(row) : std::vector{row.time_max_us}) {
        totals.iterations.add(time_us);
    }
}

std::vector<Row> SoakSummariser::summarise() {
    std::vector<Row> rows;
    for (CaseTotals& totals : cases_) {
        if (totals.passes == 0) continue;
        const Histogram& times = totals.iterations;
        const double p50_us = times.percentile_us(50);
        if (totals.first_p50_us == 0) totals.first_p50_us = p50_us;
        Row& row = rows.emplace_back(mean_of(totals.sum, static_cast<double>(totals.passes)));
        row.cycle = summaries_;
        row.summary = {times.count(),
                       p50_us,
                       times.percentile_us(99),
                       times.worst_us(),
                       p50_us > 0 ? 100 * (p50_us / totals.first_p50_us - 1) : 0,
                       totals.passes};
        if (const auto modes = has_seen_two_modes_ ? std::nullopt : modes_in(times)) {
            has_seen_two_modes_ = true;
            bimodal_note_ = bimodal_note("", fmt::format("{} in summary {}", describe(row), summaries_ + 1), *modes);
        }
        totals = {.first_p50_us = totals.first_p50_us};
    }
    if (!rows.empty()) ++summaries_;
    return rows;
}

}  // namespace rollcall
