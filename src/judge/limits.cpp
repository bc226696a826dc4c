#include "judge/limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/text.hpp"

namespace rollcall {
namespace {

/// The rows of one type, op and root that a limit applies to.
std::vector<Row> judged_rows(std::span<const Row> series) {
    // A staged row's time includes a copy, which says nothing about a link.
    const bool all_staged = std::ranges::all_of(series, &Row::staged);
    std::vector<Row> rows;
    for (const Row& row : series) {
        if (row.count > 0 && (all_staged || !row.staged)) rows.push_back(row);
    }
    return rows;
}

void judge_series(const Run& run, const std::vector<Row>& rows, bool largest_ran, std::vector<Finding>& findings) {
    // Of a size's two placements, the worse.
    const Row& largest =
        *std::ranges::max_element(rows, {}, [](const Row& row) { return std::pair(row.bytes, -row.busbw); });
    const Row& smallest =
        *std::ranges::min_element(rows, {}, [](const Row& row) { return std::pair(row.bytes, -row.time_us); });

    if (largest.busbw < run.min_busbw) {
        findings.push_back({largest_ran ? Verdict::slow : Verdict::incomplete, -1, "",
                            fmt::format("busbw is {:.4g} GB/s at {}, under the limit of {:g}. {}", largest.busbw,
                                        describe(largest), run.min_busbw,
                                        largest_ran ? "One collective cannot tell which rank or link is slow."
                                                    : "Larger sizes, which might meet it, did not fit in memory.")});
    }
    if (run.max_latency_us > 0 && smallest.time_us > run.max_latency_us) {
        findings.push_back(
            {Verdict::slow, -1, "",
             fmt::format("latency is {:.4g} us at {}, over the limit of {:g}. One collective cannot tell "
                         "which rank or link is slow.",
                         smallest.time_us, describe(smallest), run.max_latency_us)});
    }
}

}  // namespace

std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran, bool shares_gpus) {
    const bool measures_links = run.ranks > 1 && !shares_gpus;
    std::vector<Finding> findings;
    std::vector<std::string> empty_types;
    for (auto first = rows.begin(), last = first; first != rows.end(); first = last) {
        last = std::find_if(first, rows.end(), [&](const Row& row) {
            return row.dtype != first->dtype || row.op != first->op || row.root != first->root;
        });
        if (const auto judged = judged_rows({first, last}); !judged.empty()) {
            if (measures_links) judge_series(run, judged, largest_ran, findings);
        } else if (std::ranges::count(empty_types, first->dtype) == 0) {
            empty_types.push_back(first->dtype);
        }
    }
    if (!empty_types.empty()) {
        findings.push_back(
            {Verdict::incomplete, -1, "",
             fmt::format("nothing was tested for {}: on {}, every size rounds down to no elements. Raise -e.",
                         list_of(empty_types, 12), count_of(run.ranks, "rank"))});
    }
    if (!measures_links && (run.min_busbw > 0 || run.max_latency_us > 0)) {
        findings.push_back({Verdict::incomplete, -1, "",
                            shares_gpus
                                ? "the limits cannot be judged: ranks that share a GPU measure no link."
                                : "the limits cannot be judged: one rank measures no link. Start two or more."});
    }
    return findings;
}

}  // namespace rollcall
