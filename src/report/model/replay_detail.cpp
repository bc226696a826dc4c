#include "report/model/replay_detail.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/replay_rows.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"

namespace rollcall::reports {
namespace {

std::vector<ReplayRow> step_rows_of(const RunRecord& record) {
    std::vector<ReplayRow> steps;
    std::ranges::copy_if(record.replay_rows, std::back_inserter(steps), &ReplayRow::is_whole_step);
    return steps;
}

/// A file may have been edited, and a NaN would break the sorting.
double sortable_figure(double figure) { return std::isnan(figure) ? -1 : figure; }

}  // namespace

bool ReplayKind::has_slow_group() const { return std::ranges::any_of(groups, &ReplayGroup::is_slow); }

std::optional<ReplaySummary> replay_summary_of(const RunRecord& record) {
    if (record.replay_rows.empty()) return std::nullopt;
    const std::vector<ReplayRow> joined = join_periods(step_rows_of(record));
    return ReplaySummary{replay_fact(record, replay_facts::workload), replay_fact(record, replay_facts::digest),
                         replay_fact(record, replay_facts::layout), replay_fact(record, replay_facts::load),
                         joined.empty() ? ReplayRow{} : joined.front()};
}

std::optional<ReplayDetail> replay_detail_of(const RunRecord& record) {
    std::optional<ReplaySummary> summary = replay_summary_of(record);
    if (!summary) return std::nullopt;
    ReplayDetail detail{std::move(*summary), step_rows_of(record)};

    std::set<std::string_view> slow;
    for (const Fact& fact : record.facts) {
        if (fact.key == slow_group_key) slow.insert(fact.value);
    }
    const std::vector<ReplayRow> rows = join_periods(record.replay_rows);
    std::map<decltype(kind_of(rows.front())), std::size_t> index_of;
    for (const ReplayRow& row : rows) {
        if (row.is_whole_step()) continue;
        const auto [entry, is_new] = index_of.try_emplace(kind_of(row), detail.kinds.size());
        if (is_new) detail.kinds.push_back({row});
        ReplayKind& kind = detail.kinds[entry->second];
        if (row.members.empty()) {
            kind.all = row;
            continue;
        }
        kind.groups.push_back({row.members,
                               to_number<int>(row.members.substr(0, row.members.find_first_of(",-"))).value_or(0),
                               row.time_us, !slow.empty() && slow.contains(slow_group_fact(row).value)});
    }
    for (ReplayKind& kind : detail.kinds) {
        std::ranges::stable_sort(kind.groups, std::greater{},
                                 [](const ReplayGroup& group) { return sortable_figure(group.time_us); });
    }
    std::ranges::stable_sort(detail.kinds, std::greater{},
                             [](const ReplayKind& kind) { return sortable_figure(kind.all.share_percent); });
    return detail;
}

std::vector<const ReplayKind*> kinds_to_show(const ReplayDetail& detail, std::size_t max_count) {
    std::vector<const ReplayKind*> shown;
    shown.reserve(detail.kinds.size());
    for (const ReplayKind& kind : detail.kinds) shown.push_back(&kind);
    std::ranges::stable_partition(shown,
                                  [](const ReplayKind* kind) { return kind->all.wrong > 0 || kind->has_slow_group(); });
    shown.resize(std::min(shown.size(), max_count));
    std::ranges::sort(shown);
    return shown;
}

std::vector<std::string> remarks_on_shares(const ReplayDetail& detail, const std::vector<const ReplayKind*>& shown) {
    constexpr double min_remarked_percent = 5;
    double all_percent = 0;
    double hidden_percent = 0;
    for (const ReplayKind& kind : detail.kinds) {
        all_percent += kind.all.share_percent;
        if (!std::ranges::binary_search(shown, &kind)) hidden_percent += kind.all.share_percent;
    }
    std::vector<std::string> remarks;
    if (shown.size() < detail.kinds.size()) {
        remarks.push_back(
            fmt::format("Not shown: {} of call, with a share of {:.1f}%. `rollcall export` has all of them.",
                        amount_text(detail.kinds.size() - shown.size(), "more kind"), hidden_percent));
    }
    if (all_percent < 100 - min_remarked_percent)
        remarks.push_back(fmt::format("For the other {:.1f}%, ranks were between calls or waited for each other.",
                                      100 - all_percent));
    if (all_percent > 100 + min_remarked_percent)
        remarks.emplace_back("The shares add up to more than 100%, because calls overlap.");
    return remarks;
}

std::string short_members_text(const std::string& members, int job_ranks) {
    const std::vector<int> ranks = members_in(members, job_ranks);
    return ranks.empty() ? members : fold_ranges(ranks);
}

}  // namespace rollcall::reports
