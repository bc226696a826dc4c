#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/bytes.hpp"
#include "core/replay_rows.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_listed_kinds = 40;
constexpr std::size_t max_group_charts = 2;

Cell share_cell(double percent) {
    if (!std::isfinite(percent)) return number_cell(figure_text(percent));
    Cell cell = number_cell(fmt::format("{:.1f}%", percent));
    cell.bar_percent = fmt::format("{:.1f}", std::clamp(percent, 0.0, 100.0));
    return cell;
}

Cell slowest_group_cell(const ReplayKind& kind, int job_ranks) {
    if (kind.groups.size() < 2) return {.text = "only one", .tone = "quiet", .is_number = true};
    const auto slow = std::ranges::find_if(kind.groups, &ReplayGroup::is_slow);
    const ReplayGroup& group = slow == kind.groups.end() ? kind.groups.front() : *slow;
    Cell cell = number_cell(time_text(group.time_us), "ranks " + short_members_text(group.members, job_ranks));
    if (group.is_slow) {
        const Cell verdict = verdict_cell(Verdict::slow);
        cell.text = fmt::format("{}: {}", verdict.text, cell.text);
        cell.tone = verdict.tone;
    }
    return cell;
}

Table kinds_table(const ReplayDetail& replay, int job_ranks) {
    const ReplayRow& step = replay.summary.step;
    Table table{.title = fmt::format("Where the step's {} go", time_text(step.time_us)),
                .headers = {{"Call"},
                            {"Group"},
                            number_cell("Size"),
                            number_cell("Share of the step"),
                            number_cell("Calls a step"),
                            number_cell("Time of one"),
                            number_cell("busbw (GB/s)"),
                            number_cell("Slowest group"),
                            number_cell("Wrong elements")},
                .remark = fmt::format("Times are medians over {}, and the slowest step took {}. A call's time leaves "
                                      "out the wait for the last rank of its group.",
                                      amount_text(step.steps, "step"), time_text(step.time_max_us))};
    const auto shown = kinds_to_show(replay, max_listed_kinds);
    for (const ReplayKind* kind : shown) {
        const ReplayRow& row = kind->all;
        table.rows.push_back({{{row.call, case_text(row.dtype, row.op, -1)},
                               {row.group, fmt::format("{} of {}", amount_text(kind->groups.size(), "group"),
                                                       amount_text(row.ranks, "rank"))},
                               number_cell(format_bytes(row.bytes)),
                               share_cell(row.share_percent),
                               number_cell(figure_text(static_cast<double>(row.calls_per_step))),
                               number_cell(time_text(row.time_us)),
                               number_cell(figure_text(row.busbw)),
                               slowest_group_cell(*kind, job_ranks),
                               wrong_cell(row.wrong)}});
    }
    for (const std::string& remark : remarks_on_shares(replay, shown)) add_sentence(table.remark, remark);
    return table;
}

Chart step_time_chart(const ReplayDetail& replay) {
    Series median{"median"};
    Series slowest{"slowest step"};
    for (const ReplayRow& step : replay.periods) {
        const double number = step.period + 1.0;
        const std::string at = fmt::format("period {}", number);
        median.samples.push_back({number, step.time_us, at, time_text(step.time_us)});
        slowest.samples.push_back({number, step.time_max_us, at, time_text(step.time_max_us)});
    }
    return draw({"Time of one step", "lower is better", "Period", Scale::count, Scale::time, {median, slowest}});
}

Chart group_times_chart(const ReplayKind& kind, int job_ranks) {
    std::vector<ReplayGroup> groups = kind.groups;
    std::ranges::sort(groups, {}, &ReplayGroup::first_rank);
    Series all{.name = "each group", .is_joined = false};
    Series slow{.name = "slower than the others", .is_joined = false, .marks_failures = true};
    for (const ReplayGroup& group : groups) {
        all.samples.push_back({static_cast<double>(group.first_rank), group.time_us,
                               "ranks " + short_members_text(group.members, job_ranks), time_text(group.time_us)});
        if (group.is_slow) slow.samples.push_back(all.samples.back());
    }
    return draw({"Time by group",
                 name_kind(kind.all),
                 "First rank of the group",
                 Scale::count,
                 Scale::time,
                 {all, slow},
                 kind.groups[kind.groups.size() / 2].time_us,
                 "median"});
}

}  // namespace

void add_replay(const ReplayDetail& replay, int job_ranks, Card& card) {
    const auto add = [&](Chart chart) {
        if (!chart.drawn_series.empty()) card.charts.push_back(std::move(chart));
    };
    if (replay.periods.size() > 1) add(step_time_chart(replay));
    std::vector<const ReplayKind*> charted;
    for (const ReplayKind& kind : replay.kinds) {
        if (kind.groups.size() > 1) charted.push_back(&kind);
    }
    std::ranges::stable_partition(charted, &ReplayKind::has_slow_group);
    charted.resize(std::min(charted.size(), max_group_charts));
    for (const ReplayKind* kind : charted) add(group_times_chart(*kind, job_ranks));
    card.tables.push_back(kinds_table(replay, job_ranks));
}

}  // namespace rollcall::reports
