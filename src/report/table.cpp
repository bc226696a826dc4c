#include "report/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "core/text.hpp"

namespace rollcall {
namespace {

std::string comment(std::string_view text) { return text.empty() ? "#\n" : fmt::format("# {}\n", one_line(text)); }

/// With two decimals where they fit in `width`, and fewer where they do not.
std::string fit(double value, std::size_t width) {
    std::string text;
    for (int decimals = 2; decimals >= 0 && (text.empty() || text.size() > width); --decimals) {
        text = fmt::format("{:.{}f}", value, decimals);
    }
    return text;
}

std::string cells(std::string_view time, std::string_view algbw, std::string_view busbw, std::string_view wrong) {
    return fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}", time, algbw, busbw, wrong);
}

std::string cells(std::span<const Row> placements, bool in_place) {
    const auto row = std::ranges::find(placements, in_place, &Row::in_place);
    if (row == placements.end()) return cells("N/A", "N/A", "N/A", "N/A");
    return cells(fit(row->time_us, 7), fit(row->algbw, 6), fit(row->busbw, 6),
                 row->wrong == Row::unchecked ? "N/A" : std::to_string(row->wrong));
}

std::string settings_line(const Run& run) {
    const bool multiplies = run.step_factor != 0;
    return comment(
        fmt::format("nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: 1 "
                    "validation: {} graph: 0 unalign: 0",
                    run.ranks / std::max(run.processes, 1), run.min_bytes, run.max_bytes,
                    multiplies ? run.step_factor : run.step_bytes, multiplies ? "factor" : "bytes", run.warmups,
                    run.iterations, run.checks));
}

std::string rank_line(const Rank& rank) {
    // The layout's address has no PCI function.
    const std::string pci = rank.pci.empty() ? "0000:00:00" : rank.pci.substr(0, rank.pci.rfind('.'));
    return comment(fmt::format(" Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}", rank.rank, rank.pid,
                               rank.host, rank.device, pci, rank.model));
}

std::string column_titles() {
    const auto line = [](std::string_view size, std::string_view count, std::string_view type, std::string_view op,
                         std::string_view root, const std::string& placement) {
        return fmt::format("# {:>10}  {:>12}  {:>8}  {:>6}  {:>6}{}{}\n", size, count, type, op, root, placement,
                           placement);
    };
    return fmt::format("#{:>74}{:>31}\n", "out-of-place", "in-place") +
           line("size", "count", "type", "redop", "root", cells("time", "algbw", "busbw", "#wrong")) +
           line("(B)", "(elements)", "", "", "", cells("(us)", "(GB/s)", "(GB/s)", ""));
}

bool share_a_line(const Row& out, const Row& in) {
    const auto key = [](const Row& row) { return std::tie(row.bytes, row.count, row.dtype, row.op, row.root); };
    return !out.in_place && in.in_place && key(out) == key(in);
}

}  // namespace

std::string format_header(const RunRecord& record) {
    const Run& run = record.run;
    std::string text = comment(fmt::format("Rollcall {} run {} seed {}", run.version, run.run_id, run.seed));
    text += comment("Collective test starting: " + run.program);
    if (record.ranks.empty()) return text + comment("");

    text += settings_line(run) + comment("");
    text += comment(
        fmt::format("Back end: {}, {} on {}", run.backend, count_of(run.ranks, "rank"), count_of(run.hosts, "host")));
    text += comment("Using devices");
    for (const Rank& rank : record.ranks) text += rank_line(rank);
    text += comment("");

    const std::size_t before_notes = text.size();
    for (const Fact& fact : record.facts) {
        if (fact.key == Fact::note_key) text += comment("Note: " + fact.value);
        if (fact.key.starts_with(Fact::tag_prefix)) {
            text += comment(
                fmt::format("Tag: {}={}", fact.key.substr(std::string_view(Fact::tag_prefix).size()), fact.value));
        }
    }
    if (text.size() != before_notes) text += comment("");
    return text + column_titles();
}

std::string format_line(std::span<const Row> placements) {
    const Row& row = placements.front();
    return fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}\n", row.bytes, row.count, one_line(row.dtype),
                       one_line(row.op), row.root, cells(placements, false), cells(placements, true));
}

std::string format_footer(const RunRecord& record) {
    const Run& run = record.run;
    const bool has_limit = run.min_busbw > 0 || run.max_latency_us > 0;
    std::string text = comment(fmt::format("Verdict: {}", name_of(run.verdict)));
    for (const Finding& finding : record.findings) text += comment("Finding: " + finding.text);
    if (run.verdict == Verdict::pass && !has_limit) {
        text += comment("Note: speed was not judged. --min-busbw and --max-latency set limits.");
    }

    // Health checks hold the average against figures from links, so a time that includes a copy stays out of it.
    const bool all_staged = std::ranges::all_of(record.rows, &Row::staged);
    std::int64_t wrong = 0;
    double busbw_sum = 0;
    int averaged = 0;
    for (const Row& row : record.rows) {
        wrong += std::max<std::int64_t>(row.wrong, 0);
        if (row.staged && !all_staged) continue;
        busbw_sum += row.busbw;
        ++averaged;
    }
    // A health check may read nothing else, so neither line says OK for a run that did not finish its work.
    const bool finished_clean = run.verdict <= Verdict::slow;
    const std::string_view speed = !has_limit ? "" : run.verdict < Verdict::slow ? "OK" : "FAILED";
    text += comment(fmt::format("Out of bounds values : {} {}", wrong, finished_clean ? "OK" : "FAILED"));
    text += comment(fmt::format("Avg bus bandwidth    : {:g} {}", busbw_sum / std::max(averaged, 1), speed));
    return text + comment("") + comment("Collective test concluded: " + run.program);
}

std::string format_run(const RunRecord& record) {
    std::string text = format_header(record);
    for (std::span<const Row> rest = record.rows; !rest.empty();) {
        const std::size_t placements = rest.size() > 1 && share_a_line(rest[0], rest[1]) ? 2 : 1;
        text += format_line(rest.first(placements));
        rest = rest.subspan(placements);
    }
    return text + format_footer(record);
}

}  // namespace rollcall
