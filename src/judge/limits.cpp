#include "judge/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "core/algorithm_names.hpp"
#include "core/diagnosis.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/group_speed.hpp"

namespace rollcall {
namespace {

/// As in nccl-tests, the average may fall to this fraction of NCCL_TESTS_MIN_BW.
constexpr double average_allowance = 0.9;

/// The ranks that a limit applies to: the whole job, or one group of a split job.
struct LimitScope {
    GroupOnHosts group{{.number = -1}};
    std::string text_prefix;
    bool measures_links = true;
};

std::vector<LimitScope> scopes_of(const Run& run, const std::vector<Rank>& ranks, bool shares_gpus) {
    const std::vector<GroupOnHosts> groups = groups_on_hosts(ranks);
    if (groups.size() <= 1) return {{.measures_links = run.ranks > 1 && !shares_gpus}};

    std::vector<LimitScope> scopes;
    scopes.reserve(groups.size());
    for (const GroupOnHosts& group : groups)
        scopes.push_back({group, fmt::format("in {}, ", describe(group)), group.ranks.size() > 1 && !shares_gpus});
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

/// `nth` is the index of `group` among the job's groups.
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
                         .busbw = own.busbw,
                         .choice = row.choice},
                        is_split ? speed_of_slowest(row, own, group) : speed_of_slowest(row)});
    }
    return rows;
}

/// The smallest call of a large job can take over 10,000 us, which `g` would print with an exponent.
std::string without_exponent(double time_us) {
    return time_us < 1000 ? fmt::format("{:.4g}", time_us) : fmt::format("{:.0f}", time_us);
}

/// Explains why the judged figure is not the one in the table. It names no rank, since the slowest rank may only have
/// waited for another.
std::string slowest_rank_remark(const std::string& judged, const std::string& in_row, const char* unit) {
    if (judged == in_row) return "";
    return fmt::format(" The limit applies to the slowest rank; the table shows {} {} (see -a).", in_row, unit);
}

LimitCase evaluate_series(const Run& run, const Row& first, const std::vector<JudgedRow>& rows,
                          const LimitScope& scope) {
    // Among the placements and cycles of a size, the worst one counts.
    const JudgedRow& largest = *std::ranges::max_element(
        rows, {}, [](const JudgedRow& each) { return std::pair(each.row.bytes, -each.slowest.busbw); });
    const JudgedRow& smallest = *std::ranges::min_element(
        rows, {}, [](const JudgedRow& each) { return std::pair(each.row.bytes, -each.slowest.time_us); });

    LimitCase result{first.dtype,
                     first.op,
                     first.root,
                     scope.group.number,
                     {largest.row.bytes, largest.slowest.busbw, run.min_busbw},
                     {smallest.row.bytes, smallest.slowest.time_us, run.max_latency_us}};
    if (result.busbw.value < run.min_busbw) {
        const std::string busbw = fmt::format("{:.4g}", result.busbw.value);
        result.busbw.miss = fmt::format("{}busbw is {} GB/s at {}, under the limit of {:g} GB/s.", scope.text_prefix,
                                        busbw, describe(largest.row), run.min_busbw);
        result.busbw.remark =
            slowest_rank_remark(busbw, fmt::format("{:.4g}", largest.row.busbw), "GB/s") + choice_remark(largest.row);
    }
    if (run.max_latency_us > 0 && result.latency.value > run.max_latency_us) {
        const std::string latency = without_exponent(result.latency.value);
        result.latency.miss = fmt::format("{}latency is {} us at {}, over the limit of {:g} us.", scope.text_prefix,
                                          latency, describe(smallest.row), run.max_latency_us);
        result.latency.remark =
            slowest_rank_remark(latency, without_exponent(smallest.row.time_us), "us") + choice_remark(smallest.row);
    }
    return result;
}

LimitAverage evaluate_average(const Run& run, const std::vector<Row>& rows, const LimitScope& scope) {
    LimitResult result{0, average_busbw(rows), average_allowance * run.min_average_busbw};
    if (result.value < result.limit || std::isnan(result.value)) {
        result.miss =
            fmt::format("{}the average busbw is {:.4g} GB/s, under {:g} times NCCL_TESTS_MIN_BW, which is {:g}.",
                        scope.text_prefix, result.value, average_allowance, run.min_average_busbw);
        // The largest size has the highest busbw, and so the most weight in the average.
        const Row& largest = *std::ranges::max_element(rows, {}, &Row::bytes);
        if (largest.choice.is_known())
            result.remark = fmt::format(" At the largest size, NCCL used {}.", describe(largest.choice));
    }
    return {scope.group.number, result};
}

/// With `-a 0` the job's rows show only the first group, so each group's own average is judged.
std::vector<LimitAverage> evaluate_averages(const Run& run, const std::vector<Row>& rows,
                                            const std::vector<LimitScope>& scopes) {
    if (rows.empty() || run.min_average_busbw < 0) return {};
    if (run.average != 0 || scopes.size() == 1) return {evaluate_average(run, rows, {})};
    std::vector<LimitAverage> averages;
    for (std::size_t nth = 0; nth < scopes.size(); ++nth) {
        std::vector<Row> own;
        own.reserve(rows.size());
        for (const Row& row : rows)
            own.push_back({.bytes = row.bytes,
                           .busbw = row.groups.at(nth).busbw,
                           .staged = row.staged,
                           .summary = row.summary,
                           .choice = row.choice});
        averages.push_back(evaluate_average(run, own, scopes[nth]));
    }
    return averages;
}

enum class LimitKind { busbw, latency, average };

/// The parts of one finding. Its advice goes between `problem` and `evidence`.
struct MissedLimit {
    LimitKind kind;
    std::string host;
    std::string problem;
    std::string evidence;
    double value = 0;
};

struct ScopeResult {
    const LimitScope* scope;
    LimitResult* result;
};

/// Describes `results`, which all miss the limit, in one entry, and sets their `folded_miss`.
MissedLimit fold_misses_of_host(LimitKind kind, const std::string& host, const std::vector<ScopeResult>& results) {
    std::vector<const GroupOnHosts*> groups(results.size());
    std::ranges::transform(results, groups.begin(), [](const ScopeResult& each) { return &each.scope->group; });

    const LimitResult& worst = *std::ranges::min_element(results, {}, [&](const ScopeResult& each) {
                                    return kind == LimitKind::latency ? -each.result->value : each.result->value;
                                })->result;
    if (results.size() == 1) return {kind, host, worst.miss, worst.remark, worst.value};
    constexpr std::array figure_names{"busbw", "latency", "the average busbw"};
    const std::string problem =
        fmt::format("{} miss the limit on {}.", describe(groups), figure_names.at(static_cast<std::size_t>(kind)));
    for (const ScopeResult& each : results) each.result->folded_miss = problem;
    return {kind, host, problem, fmt::format(" The worst case: {}{}", worst.miss, worst.remark), worst.value};
}

/// A group within one host names that host as at fault, so each such host keeps its own finding. All the groups that
/// span hosts share one.
void fold_misses(LimitKind kind, const std::vector<ScopeResult>& results, std::vector<MissedLimit>& missed) {
    std::map<std::string, std::vector<ScopeResult>> by_host;
    for (const ScopeResult& each : results) {
        if (each.result->miss.empty() || !each.scope->measures_links) continue;
        const std::vector<std::string> hosts = hosts_of_groups({&each.scope->group});
        by_host[hosts.size() == 1 ? hosts.front() : ""].push_back(each);
    }
    for (const auto& [host, of_host] : by_host) missed.push_back(fold_misses_of_host(kind, host, of_host));
}

LimitEvaluation evaluate_scopes(const Run& run, const std::vector<Row>& rows, const std::vector<LimitScope>& scopes,
                                std::vector<MissedLimit>& missed) {
    LimitEvaluation evaluation{.averages = evaluate_averages(run, rows, scopes)};
    const std::vector<Series> all_series = series_in(rows);
    evaluation.cases.reserve(all_series.size() * scopes.size());  // pointers to the cases are kept below
    for (const Series& series : all_series) {
        std::vector<ScopeResult> busbws;
        std::vector<ScopeResult> latencies;
        for (std::size_t nth = 0; nth < scopes.size(); ++nth) {
            if (const auto judged = judged_rows(series, nth, scopes[nth].group); !judged.empty()) {
                LimitCase& added = evaluation.cases.emplace_back(evaluate_series(run, *series[0], judged, scopes[nth]));
                busbws.push_back({&scopes[nth], &added.busbw});
                latencies.push_back({&scopes[nth], &added.latency});
            } else if (std::ranges::count(evaluation.empty_types, series[0]->dtype) == 0) {
                evaluation.empty_types.push_back(series[0]->dtype);
            }
        }
        fold_misses(LimitKind::busbw, busbws, missed);
        fold_misses(LimitKind::latency, latencies, missed);
    }
    if (!std::ranges::all_of(scopes, &LimitScope::measures_links)) return evaluation;

    const LimitScope whole_job;
    std::vector<ScopeResult> averages;
    averages.reserve(evaluation.averages.size());
    for (LimitAverage& each : evaluation.averages)
        averages.push_back({each.group < 0 ? &whole_job : &scopes[averages.size()], &each.busbw});
    fold_misses(LimitKind::average, averages, missed);
    return evaluation;
}

Finding finding_for(const MissedLimit& missed, bool largest_ran) {
    const bool is_undecided = missed.kind == LimitKind::busbw && !largest_ran;
    const char* const advice = is_undecided ? "Larger sizes might meet the limit, but did not fit in memory. Free "
                                              "memory, or set a limit that suits this size."
                                            : "Run fabric_test to find the slow GPU, NIC or link.";
    const bool is_latency = missed.kind == LimitKind::latency;
    const auto diagnose = is_undecided || missed.host.empty() ? unknown_cause : part_fault;
    return {.kind = is_undecided ? Verdict::incomplete : Verdict::slow,
            .host = missed.host,
            .text = fmt::format("{} {}{}", missed.problem, advice, missed.evidence),
            .diagnosis = with_figure(
                diagnose(is_latency ? "latency over the limit" : "busbw under the limit", "run fabric_test"),
                missed.value, is_latency ? "us" : "GB/s")};
}

std::string why_no_link(const LimitScope& scope, bool shares_gpus) {
    if (shares_gpus) {
        return "the limits were not checked, because ranks that share a GPU measure no link. Give each rank its own "
               "GPU, or remove the limits.";
    }
    return scope.text_prefix +
           "the limits were not checked, because one rank measures no link. Use two or more ranks, or remove the "
           "limits.";
}

}  // namespace

LimitEvaluation evaluate_limits(const Run& run, const std::vector<Row>& rows, const std::vector<Rank>& ranks) {
    std::vector<MissedLimit> missed;
    return evaluate_scopes(run, rows, scopes_of(run, ranks, false), missed);
}

std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran, bool shares_gpus,
                                  const std::vector<Rank>& ranks) {
    const std::vector<LimitScope> scopes = scopes_of(run, ranks, shares_gpus);
    std::vector<MissedLimit> missed;
    const LimitEvaluation evaluation = evaluate_scopes(run, rows, scopes, missed);

    std::vector<Finding> findings(missed.size());
    std::ranges::transform(missed, findings.begin(),
                           [&](const MissedLimit& each) { return finding_for(each, largest_ran); });
    if (!evaluation.empty_types.empty()) {
        findings.push_back(
            {Verdict::incomplete, -1, "",
             fmt::format("nothing was tested for {}, because every size rounds down to 0 elements {}. Raise {}.",
                         list_of(evaluation.empty_types, 12),
                         scopes.size() > 1 ? "in at least one group" : "on " + count_of(run.ranks, "rank"),
                         run.max_bytes == 0 ? "the size" : "the largest size (-e)")});
    }
    const auto without_links = std::ranges::find(scopes, false, &LimitScope::measures_links);
    const bool has_limits = run.min_busbw > 0 || run.max_latency_us > 0 || run.min_average_busbw > 0;
    if (has_limits && without_links != scopes.end())
        findings.push_back({Verdict::incomplete, -1, "", why_no_link(*without_links, shares_gpus)});
    return findings;
}

}  // namespace rollcall
