#include "judge/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

/// NCCL_TESTS_MIN_BW allows the average to fall this far.
constexpr double average_allowance = 0.9;

/// Whom a series of rows measures: the job, or one group of it.
struct LimitScope {
    Group group{.number = -1};
    std::string text_prefix;
    std::string host;
    bool measures_links = true;
};

std::vector<LimitScope> scopes_of(const Run& run, const std::vector<Rank>& ranks, bool shares_gpus) {
    const std::vector<GroupOnHosts> groups = groups_on_hosts(ranks);
    if (groups.size() <= 1) return {{.measures_links = run.ranks > 1 && !shares_gpus}};

    std::vector<LimitScope> scopes;
    scopes.reserve(groups.size());
    for (const GroupOnHosts& group : groups) {
        scopes.push_back({{group.number, group.ranks},
                          fmt::format("in {}, ", describe(group)),
                          group.hosts.size() == 1 ? group.hosts.front() : "",
                          group.ranks.size() > 1 && !shares_gpus});
    }
    return scopes;
}

/// The rows of one type, op and root.
using Series = std::vector<const Row*>;

std::vector<Series> series_in(const std::vector<Row>& rows) {
    std::vector<Series> all;
    std::map<std::tuple<std::string_view, std::string_view, int>, std::size_t> index_of;
    for (const Row& row : rows) {
        const auto [entry, is_new] = index_of.try_emplace({row.dtype, row.op, row.root}, all.size());
        if (is_new) all.emplace_back();
        all[entry->second].push_back(&row);
    }
    return all;
}

/// A row that a limit applies to, with the figures of the job or of one group.
struct JudgedRow {
    Row row;  ///< its figures are for the time that `-a` chose
    Speed slowest;
};

/// `nth` is the place of `group` among the job's groups.
std::vector<JudgedRow> judged_rows(const Series& series, std::size_t nth, const Group& group) {
    // A staged row's time includes a copy, which says nothing about a link.
    const bool all_staged = std::ranges::all_of(series, &Row::staged);
    std::vector<JudgedRow> rows;
    for (const Row* each : series) {
        const Row& row = *each;
        const bool is_split = nth < row.groups.size();
        const GroupRow own =
            is_split ? row.groups[nth]
                     : GroupRow{.bytes = row.bytes, .root = row.root, .time_us = row.time_us, .busbw = row.busbw};
        if (own.bytes == 0 || (row.staged && !all_staged)) continue;
        rows.push_back({{.bytes = own.bytes,
                         .dtype = row.dtype,
                         .op = row.op,
                         .root = own.root,
                         .in_place = row.in_place,
                         .time_us = own.time_us,
                         .busbw = own.busbw},
                        is_split ? speed_of_slowest(row, own, group) : speed_of_slowest(row)});
    }
    return rows;
}

/// Four figures or more: a large job's smallest call can take over 10,000 us.
std::string without_exponent(double time_us) {
    return time_us < 1000 ? fmt::format("{:.4g}", time_us) : fmt::format("{:.0f}", time_us);
}

/// Explains a judged figure that is not the one in the row. It names no rank, since the slowest may only have waited.
std::string slowest_rank_remark(const std::string& judged, const std::string& in_row, const char* unit) {
    return judged == in_row ? "" : fmt::format(" The limit judges the slowest rank; -a reports {} {}.", in_row, unit);
}

LimitCase evaluate_series(const Run& run, const Row& first, const std::vector<JudgedRow>& rows,
                          const LimitScope& scope) {
    // Of a size's placements and cycles, the worst.
    const JudgedRow& largest = *std::ranges::max_element(
        rows, {}, [](const JudgedRow& each) { return std::pair(each.row.bytes, -each.slowest.busbw); });
    const JudgedRow& smallest = *std::ranges::min_element(
        rows, {}, [](const JudgedRow& each) { return std::pair(each.row.bytes, -each.slowest.time_us); });

    LimitCase result{first.dtype,
                     first.op,
                     first.root,
                     scope.group.number,
                     scope.host,
                     scope.measures_links,
                     {largest.row.bytes, largest.slowest.busbw, run.min_busbw},
                     {smallest.row.bytes, smallest.slowest.time_us, run.max_latency_us}};
    if (result.busbw.value < run.min_busbw) {
        const std::string busbw = fmt::format("{:.4g}", result.busbw.value);
        result.busbw.miss = fmt::format("{}busbw is {} GB/s at {}, under the limit of {:g}.{}", scope.text_prefix,
                                        busbw, describe(largest.row), run.min_busbw,
                                        slowest_rank_remark(busbw, fmt::format("{:.4g}", largest.row.busbw), "GB/s"));
    }
    if (run.max_latency_us > 0 && result.latency.value > run.max_latency_us) {
        const std::string latency = without_exponent(result.latency.value);
        result.latency.miss = fmt::format("{}latency is {} us at {}, over the limit of {:g}.{}", scope.text_prefix,
                                          latency, describe(smallest.row), run.max_latency_us,
                                          slowest_rank_remark(latency, without_exponent(smallest.row.time_us), "us"));
    }
    return result;
}

LimitAverage evaluate_average(const Run& run, const std::vector<Row>& rows, const LimitScope& scope) {
    LimitResult check{0, average_busbw(rows), average_allowance * run.min_average_busbw};
    if (check.value < check.limit || std::isnan(check.value)) {
        check.miss =
            fmt::format("{}the average busbw is {:.4g} GB/s, under {:g} times NCCL_TESTS_MIN_BW, which is {:g}.",
                        scope.text_prefix, check.value, average_allowance, run.min_average_busbw);
    }
    return {scope.group.number, check};
}

/// With `-a 0` the job's rows tell only of the first group, so each group's own average counts.
std::vector<LimitAverage> evaluate_averages(const Run& run, const std::vector<Row>& rows,
                                            const std::vector<LimitScope>& scopes) {
    if (rows.empty() || run.min_average_busbw < 0) return {};
    if (run.average != 0 || scopes.size() == 1) return {evaluate_average(run, rows, {})};
    std::vector<LimitAverage> averages;
    for (std::size_t nth = 0; nth < scopes.size(); ++nth) {
        std::vector<Row> own;
        own.reserve(rows.size());
        for (const Row& row : rows)
            own.push_back({.busbw = row.groups.at(nth).busbw, .staged = row.staged, .summary = row.summary});
        averages.push_back(evaluate_average(run, own, scopes[nth]));
    }
    return averages;
}

LimitEvaluation evaluate_scopes(const Run& run, const std::vector<Row>& rows, const std::vector<LimitScope>& scopes) {
    LimitEvaluation evaluation{.averages = evaluate_averages(run, rows, scopes)};
    for (const Series& series : series_in(rows)) {
        for (std::size_t nth = 0; nth < scopes.size(); ++nth) {
            if (const auto judged = judged_rows(series, nth, scopes[nth].group); !judged.empty()) {
                evaluation.cases.push_back(evaluate_series(run, *series[0], judged, scopes[nth]));
            } else if (std::ranges::count(evaluation.empty_types, series[0]->dtype) == 0) {
                evaluation.empty_types.push_back(series[0]->dtype);
            }
        }
    }
    return evaluation;
}

void judge_case(const LimitCase& judged, bool largest_ran, std::vector<Finding>& findings) {
    constexpr const char* caveat = " One collective cannot tell which rank or link is slow.";
    if (!judged.busbw.miss.empty()) {
        findings.push_back({largest_ran ? Verdict::slow : Verdict::incomplete, -1, judged.host,
                            judged.busbw.miss +
                                (largest_ran ? caveat : " Larger sizes, which might meet it, did not fit in memory.")});
    }
    if (!judged.latency.miss.empty())
        findings.push_back({Verdict::slow, -1, judged.host, judged.latency.miss + caveat});
}

}  // namespace

LimitEvaluation evaluate_limits(const Run& run, const std::vector<Row>& rows, const std::vector<Rank>& ranks) {
    return evaluate_scopes(run, rows, scopes_of(run, ranks, false));
}

std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran, bool shares_gpus,
                                  const std::vector<Rank>& ranks) {
    const std::vector<LimitScope> scopes = scopes_of(run, ranks, shares_gpus);
    const LimitEvaluation evaluation = evaluate_scopes(run, rows, scopes);

    std::vector<Finding> findings;
    for (const LimitCase& each : evaluation.cases) {
        if (each.measures_links) judge_case(each, largest_ran, findings);
    }
    if (!evaluation.empty_types.empty()) {
        findings.push_back(
            {Verdict::incomplete, -1, "",
             fmt::format("nothing was tested for {}: {}, every size rounds down to no elements. Raise {}.",
                         list_of(evaluation.empty_types, 12),
                         scopes.size() > 1 ? "in some group" : "on " + count_of(run.ranks, "rank"),
                         run.max_bytes == 0 ? "the size" : "-e")});
    }

    const auto without_links = std::ranges::find(scopes, false, &LimitScope::measures_links);
    if (without_links == scopes.end()) {
        for (const LimitAverage& average : evaluation.averages) {
            if (!average.busbw.miss.empty()) findings.push_back({Verdict::slow, -1, "", average.busbw.miss});
        }
    } else if (run.min_busbw > 0 || run.max_latency_us > 0 || run.min_average_busbw > 0) {
        findings.push_back({Verdict::incomplete, -1, "",
                            shares_gpus
                                ? "the limits cannot be judged: ranks that share a GPU measure no link."
                                : without_links->text_prefix +
                                      "the limits cannot be judged: one rank measures no link. Start two or more."});
    }
    return findings;
}

}  // namespace rollcall
