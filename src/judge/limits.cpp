#include "judge/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/statistics.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// NCCL_TESTS_MIN_BW allows the average to fall this far.
constexpr double average_allowance = 0.9;

/// Whom a series of rows measures: the job, or one group of it.
struct Subject {
    std::string preface;
    std::string host;
    bool measures_links = true;
};

Subject subject_of(const Group& group, const std::vector<Rank>& ranks, bool shares_gpus) {
    std::set<std::string> hosts;
    for (const int rank : group.ranks) hosts.insert(ranks[rank].host);
    return {fmt::format("in group {} ({} {} on {}), ", group.number, group.ranks.size() == 1 ? "rank" : "ranks",
                        fold_ranges(group.ranks), list_of({hosts.begin(), hosts.end()})),
            hosts.size() == 1 ? *hosts.begin() : "", group.ranks.size() > 1 && !shares_gpus};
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

/// The rows that a limit applies to, with the figures of the job or of its nth group.
std::vector<Row> judged_rows(const Series& series, std::size_t nth) {
    // A staged row's time includes a copy, which says nothing about a link.
    const bool all_staged = std::ranges::all_of(series, &Row::staged);
    std::vector<Row> rows;
    for (const Row* each : series) {
        const Row& row = *each;
        const GroupRow own =
            nth < row.groups.size()
                ? row.groups[nth]
                : GroupRow{.bytes = row.bytes, .root = row.root, .time_us = row.time_us, .busbw = row.busbw};
        if (own.bytes == 0 || (row.staged && !all_staged)) continue;
        rows.push_back({.bytes = own.bytes,
                        .dtype = row.dtype,
                        .op = row.op,
                        .root = own.root,
                        .in_place = row.in_place,
                        .time_us = own.time_us,
                        .busbw = own.busbw});
    }
    return rows;
}

void judge_series(const Run& run, const std::vector<Row>& rows, bool largest_ran, const Subject& subject,
                  std::vector<Finding>& findings) {
    // Of a size's placements and cycles, the worst.
    const Row& largest =
        *std::ranges::max_element(rows, {}, [](const Row& row) { return std::pair(row.bytes, -row.busbw); });
    const Row& smallest =
        *std::ranges::min_element(rows, {}, [](const Row& row) { return std::pair(row.bytes, -row.time_us); });

    constexpr const char* caveat = "One collective cannot tell which rank or link is slow.";
    if (largest.busbw < run.min_busbw) {
        findings.push_back(
            {largest_ran ? Verdict::slow : Verdict::incomplete, -1, subject.host,
             fmt::format("{}busbw is {:.4g} GB/s at {}, under the limit of {:g}. {}", subject.preface, largest.busbw,
                         describe(largest), run.min_busbw,
                         largest_ran ? caveat : "Larger sizes, which might meet it, did not fit in memory.")});
    }
    if (run.max_latency_us > 0 && smallest.time_us > run.max_latency_us) {
        findings.push_back({Verdict::slow, -1, subject.host,
                            fmt::format("{}latency is {:.4g} us at {}, over the limit of {:g}. {}", subject.preface,
                                        smallest.time_us, describe(smallest), run.max_latency_us, caveat)});
    }
}

void judge_average(const Run& run, const std::vector<Row>& rows, const std::string& preface,
                   std::vector<Finding>& findings) {
    const double average = average_busbw(rows);
    if (rows.empty() || average >= average_allowance * run.min_average_busbw) return;
    findings.push_back(
        {Verdict::slow, -1, "",
         fmt::format("{}the average busbw is {:.4g} GB/s, under {:g} times NCCL_TESTS_MIN_BW, which is {:g}.", preface,
                     average, average_allowance, run.min_average_busbw)});
}

/// With `-a 0` the job's rows tell only of the first group, so each group's own average counts.
void judge_averages(const Run& run, const std::vector<Row>& rows, const std::vector<Subject>& subjects,
                    std::vector<Finding>& findings) {
    if (run.average != 0 || subjects.size() == 1) return judge_average(run, rows, "", findings);
    for (std::size_t nth = 0; nth < subjects.size(); ++nth) {
        std::vector<Row> own;
        own.reserve(rows.size());
        for (const Row& row : rows)
            own.push_back({.busbw = row.groups.at(nth).busbw, .staged = row.staged, .summary = row.summary});
        judge_average(run, own, subjects[nth].preface, findings);
    }
}

}  // namespace

std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran, bool shares_gpus,
                                  const std::vector<Rank>& ranks) {
    std::vector<Subject> subjects;
    for (const Group& group : groups_of(ranks)) subjects.push_back(subject_of(group, ranks, shares_gpus));
    if (subjects.size() <= 1) subjects = {{.measures_links = run.ranks > 1 && !shares_gpus}};

    std::vector<Finding> findings;
    std::vector<std::string> empty_types;
    for (const Series& series : series_in(rows)) {
        for (std::size_t nth = 0; nth < subjects.size(); ++nth) {
            if (const auto judged = judged_rows(series, nth); !judged.empty()) {
                if (subjects[nth].measures_links) judge_series(run, judged, largest_ran, subjects[nth], findings);
            } else if (std::ranges::count(empty_types, series[0]->dtype) == 0) {
                empty_types.push_back(series[0]->dtype);
            }
        }
    }
    if (!empty_types.empty()) {
        findings.push_back(
            {Verdict::incomplete, -1, "",
             fmt::format("nothing was tested for {}: {}, every size rounds down to no elements. Raise {}.",
                         list_of(empty_types, 12),
                         subjects.size() > 1 ? "in some group" : "on " + count_of(run.ranks, "rank"),
                         run.max_bytes == 0 ? "the size" : "-e")});
    }

    const auto linkless = std::ranges::find(subjects, false, &Subject::measures_links);
    if (linkless == subjects.end()) {
        judge_averages(run, rows, subjects, findings);
    } else if (run.min_busbw > 0 || run.max_latency_us > 0 || run.min_average_busbw > 0) {
        findings.push_back(
            {Verdict::incomplete, -1, "",
             shares_gpus
                 ? "the limits cannot be judged: ranks that share a GPU measure no link."
                 : linkless->preface + "the limits cannot be judged: one rank measures no link. Start two or more."});
    }
    return findings;
}

}  // namespace rollcall
