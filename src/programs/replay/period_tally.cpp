#include "programs/replay/period_tally.hpp"

#include <algorithm>
#include <utility>

#include "core/quantile.hpp"
#include "core/replay_rows.hpp"
#include "measure/rows.hpp"

namespace rollcall::replay {
namespace {

double busbw_of(const Call& call, double time_us) { return make_row(call, {time_us}, Average::max).busbw; }

}  // namespace

double own_time_us(std::span<const CallTime> members) {
    // Two quartz clocks may differ in rate by this much.
    constexpr double drift = 100e-6;
    const double start_us = std::ranges::max(members, {}, &CallTime::latest_start_us).latest_start_us;
    const double end_us = std::ranges::max(members, {}, &CallTime::earliest_end_us).earliest_end_us;
    // The last member to start waits for nobody, so the shortest duration is a lower bound too, and needs only one
    // clock. It is not enough, because it would hide one member that ends late.
    const double shortest_us = std::ranges::min(members, {}, &CallTime::duration_us).duration_us;
    return std::max(shortest_us, end_us * (1 - drift) - start_us);
}

std::vector<bool> calls_to_time(const workload::WorkloadPlan& plan, std::int64_t step, std::size_t max_times) {
    std::size_t times_for_one_call_each = 1;
    for (const workload::CallKind& kind : plan.kinds)
        times_for_one_call_each += kind.groups.size() * plan.partitions[kind.partition].members;
    const auto calls_each = static_cast<std::int64_t>(std::max<std::size_t>(max_times / times_for_one_call_each, 1));
    std::vector<std::int64_t> earlier(plan.kinds.size());
    std::vector<bool> chosen;
    for (const workload::PlannedCall& call : plan.step) {
        const std::int64_t stride = (plan.kinds[call.kind].calls_per_step + calls_each - 1) / calls_each;
        chosen.push_back((earlier[call.kind]++ + step) % stride == 0);
    }
    return chosen;
}

void PeriodTally::Series::add(double time_us) {
    constexpr std::size_t max_kept = 256;
    max_us_ = std::max(max_us_, time_us);
    if (steps_++ % stride_ != 0) return;
    kept_us_.push_back(static_cast<float>(time_us));
    if (kept_us_.size() < max_kept) return;
    for (std::size_t i = 0; i < max_kept / 2; ++i) kept_us_[i] = kept_us_[2 * i];
    kept_us_.resize(max_kept / 2);
    stride_ *= 2;
}

void PeriodTally::Series::write_to(ReplayRow& row) const {
    const std::vector<double> times_us(kept_us_.begin(), kept_us_.end());
    row.steps = steps_;
    row.time_us = lower_median(times_us);
    row.time_low_us = std::min(quantile(times_us, 0.25), row.time_us);
    row.time_high_us = quantile(times_us, 0.75);
    row.time_max_us = std::max(max_us_, row.time_high_us);
}

PeriodTally::PeriodTally(const workload::WorkloadPlan& plan) : plan_(plan), kinds_(plan.kinds.size()) {
    for (const Partition& partition : plan.partitions) {
        auto& by_group = members_.emplace_back();
        for (const Rank& rank : partition.ranks) by_group[rank.group].push_back(rank.rank);
    }
}

void PeriodTally::add_wrong_data(const std::vector<PartResult>& results) {
    for (const PartResult& result : results) {
        for (const auto& [kind, rank, elements] : result.wrong_counts)
            kinds_[kind].groups[group_of(kind, rank)].wrong += elements;
    }
}

void PeriodTally::add_times(const std::vector<PartResult>& results) {
    step_us_ += std::ranges::max_element(results, {}, &PartResult::time_us)->time_us;
    std::map<std::pair<int, int>, std::vector<CallTime>> by_call_and_group;
    for (const PartResult& result : results) {
        for (const CallTime& time : result.times)
            by_call_and_group[{time.call, group_of(plan_.step[time.call].kind, time.rank)}].push_back(time);
    }
    for (const auto& [key, members] : by_call_and_group) {
        GroupTally& group = kinds_[plan_.step[key.first].kind].groups[key.second];
        group.sum_us += own_time_us(members);
        ++group.calls;
    }
}

void PeriodTally::end_step() {
    steps_.add(std::exchange(step_us_, 0));
    for (KindTally& kind : kinds_) {
        double sum_us = 0;
        for (auto& [number, group] : kind.groups) {
            const double time_us = std::exchange(group.sum_us, 0) / std::exchange(group.calls, 0);
            group.series.add(time_us);
            sum_us += time_us;
        }
        kind.series.add(sum_us / static_cast<double>(kind.groups.size()));
    }
}

std::vector<ReplayRow> PeriodTally::take_rows(int period) {
    ReplayRow step{.period = period,
                   .call = ReplayRow::whole_step,
                   .ranks = static_cast<int>(plan_.partitions.front().ranks.size()),
                   .calls_per_step = std::ssize(plan_.step)};
    steps_.write_to(step);
    step.share_percent = 100;
    std::vector<ReplayRow> rows{step};
    for (int kind = 0; kind < std::ssize(kinds_); ++kind) add_rows_of(kind, step, rows);
    for (const ReplayRow& row : std::span(rows).subspan(1)) {
        if (row.members.empty()) rows.front().wrong += row.wrong;
    }
    steps_ = {};
    kinds_.assign(kinds_.size(), {});
    return rows;
}

int PeriodTally::group_of(int kind, int rank) const {
    return plan_.partitions[plan_.kinds[kind].partition].ranks[rank].group;
}

void PeriodTally::add_rows_of(int kind, const ReplayRow& step, std::vector<ReplayRow>& rows) const {
    const workload::CallKind& planned = plan_.kinds[kind];
    const auto row_for = [&](const Call& call, const Series& series) {
        ReplayRow row{.period = step.period,
                      .call = planned.name,
                      .group = planned.group_name,
                      .ranks = call.ranks,
                      .bytes = planned.bytes,
                      .dtype = std::string(name_of(call.type)),
                      .op = std::string(name_of(call.op)),
                      .calls_per_step = planned.calls_per_step};
        series.write_to(row);
        row.share_percent = step.time_us > 0 ? 100 * row.time_us * planned.calls_per_step / step.time_us : 0;
        row.busbw = busbw_of(call, row.time_us);
        return row;
    };
    const std::size_t for_all = rows.size();
    rows.push_back(row_for(*std::ranges::max_element(planned.calls, {}, &Call::ranks), kinds_[kind].series));
    for (const auto& [number, group] : kinds_[kind].groups) {
        const std::vector<int>& members = members_[planned.partition].at(number);
        ReplayRow& row = rows.emplace_back(row_for(planned.call_for(static_cast<int>(members.size())), group.series));
        row.members = members_text(members);
        row.wrong = group.wrong;
        rows[for_all].wrong += group.wrong;
    }
}

}  // namespace rollcall::replay
