#include "compare/shown_cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_groups_compared = 8;

/// Groups are ranked by their slower and missing cases, then by their largest slowdown.
std::set<int> groups_to_hide(const std::vector<ComparedCase>& cases) {
    std::map<int, std::pair<int, double>> slowdown_of;
    for (const ComparedCase& each : cases) {
        auto& [misses, rise_percent] = slowdown_of.try_emplace(each.which.group, 0, -HUGE_VAL).first->second;
        misses += each.outcome == CaseOutcome::slower || each.outcome == CaseOutcome::missing ? 1 : 0;
        if (each.has_both()) rise_percent = std::max(rise_percent, each.change_percent());
    }
    if (slowdown_of.size() <= max_groups_compared) return {};
    std::vector<int> groups;
    groups.reserve(slowdown_of.size());
    for (const auto& [group, slowdown] : slowdown_of) groups.push_back(group);
    std::ranges::stable_sort(groups, std::greater{}, [&](int group) { return slowdown_of.at(group); });
    return {groups.begin() + max_groups_compared, groups.end()};
}

std::string hidden_groups_remark(const std::vector<ComparedCase>& cases, const std::set<int>& hidden) {
    if (hidden.empty()) return "";
    std::set<int> slower;
    for (const ComparedCase& each : cases) {
        if (each.outcome == CaseOutcome::slower && hidden.contains(each.which.group)) slower.insert(each.which.group);
    }
    return fmt::format(
        "These are the worst {} of {} groups; --format json lists all of them. Other groups that are slower: {}.",
        max_groups_compared, max_groups_compared + hidden.size(),
        slower.empty() ? "none" : fold_ranges({slower.begin(), slower.end()}));
}

}  // namespace

ShownCases cases_to_show(const std::vector<ComparedCase>& cases) {
    const std::set<int> hidden = groups_to_hide(cases);
    ShownCases shown{.remark = hidden_groups_remark(cases, hidden)};
    for (auto first = cases.begin(); first != cases.end();) {
        const auto end = std::find_if_not(
            first + 1, cases.end(), [&](const ComparedCase& each) { return share_a_sweep(first->which, each.which); });
        if (!hidden.contains(first->which.group)) shown.sweeps.emplace_back(first, end);
        first = end;
    }
    return shown;
}

std::vector<std::string> figures_of(const ComparedCase& each) {
    const CaseKey& which = each.which;
    const auto time = [&](double time_us) -> std::string {
        if (time_us <= 0) return "-";
        return which.work_kind ? format_work_rate(invert_rate(time_us)) : format_time_us(time_us);
    };
    const auto rise = [&](double percent) -> std::string {
        if (!each.has_both() || !std::isfinite(percent)) return "-";
        return fmt::format("{:+.1f}%", which.work_kind ? rate_change_percent(percent) : percent);
    };
    return {time(each.base_us), time(each.new_us), rise(each.has_both() ? each.change_percent() : 0),
            each.noise_percent ? fmt::format("{:.1f}%", *each.noise_percent) : "-", rise(each.limit_percent)};
}

std::string choices_of(const ComparedCase& each) {
    const std::string now = describe(each.new_choice);
    return choices_differ(each.base_choice, each.new_choice) ? describe(each.base_choice) + " -> " + now : now;
}

std::string describe_runs(const std::vector<std::string>& ids) {
    if (ids.empty()) return "no runs";
    return fmt::format("{}, {}", count_of(ids.size(), "run"),
                       ids.size() <= 2 ? list_of(ids) : ids.front() + " to " + ids.back());
}

std::string_view name_of(CaseOutcome outcome) {
    constexpr std::string_view names[] = {"same", "unclear", "slower", "faster", "missing", "added"};
    return names[static_cast<int>(outcome)];
}

std::string_view name_of(Change::Kind kind) {
    constexpr std::string_view names[] = {"transport", "version", "setting", "method", "hosts", "algorithm", "tag"};
    return names[static_cast<int>(kind)];
}

}  // namespace rollcall
