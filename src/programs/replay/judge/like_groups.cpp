#include "programs/replay/judge/like_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>

#include "core/quantile.hpp"
#include "core/replay_rows.hpp"

namespace rollcall::replay {
namespace {

/// A slow group's median is this many standard errors beyond the tolerance.
constexpr double needed_standard_errors = 4;
/// With enough groups to show how much healthy ones differ, it is also this many of their standard deviations slower.
constexpr double needed_deviations = 5;
constexpr std::size_t min_groups_for_deviation = 8;
/// A short call is slower by a few microseconds for each further switch on its path, and by chance.
constexpr double min_delay_per_host_us = 10;
/// A call that costs the step less than this may only have queued behind a larger one.
constexpr double min_share_of_step = 0.01;
/// The links between the GPUs of a host may differ by design. From this many hosts on, a group within a host is
/// compared only with the same GPUs of other hosts.
constexpr std::size_t min_hosts_for_places = 3;

/// How far a group's data travels.
struct Paths {
    std::vector<int> members_by_clique;  ///< ascending
    std::size_t switch_levels = 0;       ///< how many lie below the lowest switch that is above all members

    auto operator<=>(const Paths&) const = default;
};

/// It leaves out which switches they are, or hardly any two groups of a large job would be alike.
Paths paths_of(const std::vector<int>& members, const std::vector<Surroundings>& surroundings) {
    Paths paths;
    std::map<std::string_view, int> members_in_clique;
    const std::vector<std::string>* first = nullptr;
    for (const int member : members) {
        const Surroundings& own = surroundings[member];
        ++members_in_clique[own.clique];
        if (own.switches.empty()) continue;
        if (first == nullptr) first = &own.switches;
        const auto unshared = own.switches.end() - std::ranges::mismatch(own.switches, *first).in1;
        paths.switch_levels = std::max(paths.switch_levels, static_cast<std::size_t>(unshared));
    }
    for (const auto& [clique, count] : members_in_clique) paths.members_by_clique.push_back(count);
    std::ranges::sort(paths.members_by_clique);
    // Data that stays in a clique passes no switch.
    if (members_in_clique.size() == 1 && !members_in_clique.contains("")) paths.switch_levels = 0;
    return paths;
}

struct PlacedGroup {
    std::vector<int> ranks;
    std::size_t hosts = 0;
    std::size_t shape = 0;  ///< equal for groups with the same size, GPU models, spread over hosts and overlap
    Paths paths;
};

class GroupPlaces {
public:
    GroupPlaces(const std::vector<Rank>& ranks, std::vector<Surroundings> surroundings)
        : ranks_(ranks), surroundings_(std::move(surroundings)) {
        surroundings_.resize(ranks.size());
        std::map<std::string_view, int> ranks_on;
        for (const Rank& rank : ranks) place_on_host_.push_back(ranks_on[rank.host]++);
        compares_places_ = ranks_on.size() >= min_hosts_for_places;
    }

    const PlacedGroup& of(const std::string& members) {
        const auto [entry, is_new] = groups_.try_emplace(members);
        if (is_new) entry->second = placed(members_in(members, static_cast<int>(ranks_.size())));
        return entry->second;
    }

private:
    /// For each member in order: its model, which of the group's hosts it is on, perhaps its place there, and its
    /// overlapping calls.
    using Shape = std::vector<std::tuple<std::string_view, std::size_t, int, std::vector<int>>>;

    PlacedGroup placed(std::vector<int> members) {
        std::map<std::string_view, std::size_t> number_of_host;
        for (const int member : members) number_of_host.try_emplace(ranks_[member].host, number_of_host.size());
        const bool has_places = compares_places_ && number_of_host.size() == 1;
        Shape shape;
        for (const int member : members) {
            shape.emplace_back(ranks_[member].model, number_of_host[ranks_[member].host],
                               has_places ? place_on_host_[member] : 0, surroundings_[member].overlapped_kinds);
        }
        std::ranges::sort(members);
        Paths paths = paths_of(members, surroundings_);
        return {std::move(members), number_of_host.size(), shapes_.try_emplace(shape, shapes_.size()).first->second,
                std::move(paths)};
    }

    const std::vector<Rank>& ranks_;
    std::vector<Surroundings> surroundings_;
    std::vector<int> place_on_host_;
    bool compares_places_ = false;
    std::map<std::string, PlacedGroup> groups_;
    std::map<Shape, std::size_t> shapes_;
};

using LikeRows = std::vector<const ReplayRow*>;

double median_over(const LikeRows& rows, const auto& figure) {
    std::vector<double> figures;
    for (const ReplayRow* row : rows) figures.push_back(std::invoke(figure, *row));
    return lower_median(std::move(figures));
}

/// The standard error of the row's median, from its quartiles.
double standard_error_us(const ReplayRow& row) {
    return 0.93 * std::max(row.time_high_us - row.time_low_us, 0.0) / std::sqrt(static_cast<double>(row.steps));
}

class LikeComparer {
public:
    LikeComparer(GroupPlaces places, double tolerance) : places_(std::move(places)), tolerance_(tolerance) {}

    /// `rows` has one row for each group and kind of call. `periods` is empty for the whole run.
    void compare(const std::vector<ReplayRow>& rows, const std::string& periods) {
        const auto step = std::ranges::find_if(rows, &ReplayRow::is_whole_step);
        const double step_us = step == rows.end() ? 0 : step->time_us;
        std::map<std::tuple<decltype(kind_of(rows.front())), std::int64_t, std::size_t>, std::map<Paths, LikeRows>>
            sets;
        std::map<std::string_view, std::set<std::string_view>> groups_named;
        for (const ReplayRow& row : rows) {
            if (row.members.empty() || !std::isfinite(row.time_us) || row.time_us < 0) continue;
            const PlacedGroup& group = places_.of(row.members);
            if (group.ranks.size() < 2) continue;
            sets[{kind_of(row), row.calls_per_step, group.shape}][group.paths].push_back(&row);
            groups_named[row.group].insert(row.members);
        }
        std::vector<LikeRows> all_like;
        for (auto& [key, by_paths] : sets) {
            if (by_paths.size() > 1) result_.on_other_paths.insert(by_paths.begin()->second.front()->group);
            for (auto& [paths, like] : by_paths) all_like.push_back(std::move(like));
        }
        for (const LikeRows& like : all_like) {
            const std::string& name = like.front()->group;
            const bool has_enough_steps =
                std::ranges::all_of(like, [](const ReplayRow* row) { return row->steps >= min_judged_steps; });
            if (like.size() > 1 && has_enough_steps) compare_set(like, step_us, periods);
            if (!periods.empty()) continue;
            if (like.size() == 1) {
                (groups_named[name].size() == 1 ? result_.only_one : result_.unlike).insert(name);
            } else if (!has_enough_steps) {
                result_.too_few_steps.insert(name);
            } else if (like.size() == 2) {
                result_.only_two.insert(name);
            }
        }
    }

    LikeComparison take_result() {
        for (auto& [key, group] : slow_) result_.slow.push_back(std::move(group));
        std::ranges::stable_sort(result_.slow, std::greater{}, &SlowGroup::lost_us);
        return std::move(result_);
    }

private:
    void compare_set(const LikeRows& like, double step_us, const std::string& periods) {
        const double usual_us = median_over(like, &ReplayRow::time_us);
        const double usual_error_us = median_over(like, standard_error_us);
        const auto distance = [&](const ReplayRow& row) { return std::abs(row.time_us - usual_us); };
        const double deviation_us = like.size() < min_groups_for_deviation ? 0 : 1.48 * median_over(like, distance);

        std::vector<SlowGroup> slow;
        for (const ReplayRow* row : like) {
            const PlacedGroup& group = places_.of(row->members);
            // The quartiles of a few steps may be close together by chance, so a group is at least as noisy as its
            // like.
            const double error_us = std::hypot(std::max(standard_error_us(*row), usual_error_us), usual_error_us);
            const double delay_us = row->time_us - usual_us;
            const bool is_slow = (row->time_us - needed_standard_errors * error_us) * (1 - tolerance_) > usual_us &&
                                 delay_us >= needed_deviations * deviation_us && delay_us >= call_resolution_us &&
                                 delay_us >= min_delay_per_host_us * static_cast<double>(group.hosts) &&
                                 delay_us * static_cast<double>(row->calls_per_step) >= min_share_of_step * step_us;
            if (is_slow) slow.push_back({*row, group.ranks, usual_us, like.size() - 1, false, periods});
        }
        for (SlowGroup& group : slow) {
            group.is_outlier = 2 * slow.size() < like.size();
            keep_if_worst(group);
        }
    }

    /// The whole run is compared first, and its figures are preferred.
    void keep_if_worst(const SlowGroup& group) {
        const auto [entry, is_new] = slow_.try_emplace({group.row.group, group.row.members}, group);
        const SlowGroup& known = entry->second;
        if (group.periods.empty() == known.periods.empty() && group.lost_us() > known.lost_us()) entry->second = group;
    }

    GroupPlaces places_;
    double tolerance_;
    std::map<std::pair<std::string, std::string>, SlowGroup> slow_;
    LikeComparison result_;
};

}  // namespace

LikeComparison compare_with_like(const std::vector<ReplayRow>& rows, const std::vector<Rank>& ranks,
                                 const std::vector<Surroundings>& surroundings, double tolerance) {
    LikeComparer comparer({ranks, surroundings}, tolerance);
    comparer.compare(join_periods(rows), "");

    // A part may be slow only once it is hot. Two periods join to the faster one, so a group must be slow in both.
    std::map<int, std::vector<ReplayRow>> by_period;
    for (const ReplayRow& row : rows) {
        if (row.steps >= min_judged_steps) by_period[row.period].push_back(row);
    }
    const int periods = rows.empty() ? 0 : std::ranges::max(rows, {}, &ReplayRow::period).period + 1;
    for (auto& [period, both] : by_period) {
        const auto next = by_period.find(period + 1);
        if (periods <= 2 || next == by_period.end()) continue;
        both.insert(both.end(), next->second.begin(), next->second.end());
        comparer.compare(join_periods(both),
                         fmt::format("in periods {} and {} of {}", period + 1, period + 2, periods));
    }
    return comparer.take_result();
}

}  // namespace rollcall::replay
