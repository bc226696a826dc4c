#include "report/terminal/table.hpp"

#include <fmt/format.h>

#include <array>
#include <sstream>

#include "core/algorithm_names.hpp"
#include "core/condensed.hpp"
#include "core/duration.hpp"
#include "core/fabric_record.hpp"
#include "core/fact_keys.hpp"
#include "core/matrix_plan.hpp"
#include "core/programs.hpp"
#include "core/replay_rows.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "report/model/communicators.hpp"
#include "report/terminal/burn_lines.hpp"
#include "report/terminal/fabric_lines.hpp"
#include "report/terminal/finding_lines.hpp"
#include "report/terminal/grid.hpp"
#include "report/terminal/host_checks.hpp"
#include "report/terminal/nccl_tests_layout.hpp"
#include "report/terminal/replay_lines.hpp"
#include "report/terminal/tuning_lines.hpp"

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

/// The cells of one placement. The last four are shown only with `-I 1`.
using Cells = std::array<std::string, 8>;

std::string format_cells(const Cells& cells, const Method& method) {
    std::string text = fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}", cells[0], cells[1], cells[2], cells[3]);
    for (std::size_t i = 4; method.per_iteration && i < cells.size(); ++i) text += fmt::format("  {:>7}", cells[i]);
    return text;
}

Cells cells_for(const Row* row, const Method& method) {
    Cells cells;
    cells.fill("N/A");
    if (row == nullptr) return cells;
    const Statistics each = statistics_of(slowest_by_iteration(*row), method.skipped_iterations);
    const auto unless_folded = [&](double value) { return row->iterations() > 0 ? fit(value, 7) : "N/A"; };
    return {fit(method.shows_cpu_time ? row->cpu_time_us : row->time_us, 7),
            fit(row->algbw, 6),
            fit(row->busbw, 6),
            row->wrong == Row::unchecked ? "N/A" : std::to_string(row->wrong),
            unless_folded(each.min),
            unless_folded(each.max),
            unless_folded(each.p99),
            unless_folded(each.variation_percent())};
}

std::string format_choice_cells(std::string_view algo, std::string_view proto, std::string_view channels) {
    return fmt::format("  {:>13}  {:>6}  {:>9}", algo, proto, channels);
}

/// A line has one set of these cells, so it shows what its placements have in common.
std::string choice_cells(std::span<const Row> placements) {
    const auto [algo, proto, channels] = common_choice(placements.front().choice, placements.back().choice);
    const auto cell = [](const std::string& text) { return text.empty() ? "N/A" : one_line(text); };
    return format_choice_cells(cell(algo), cell(proto), cell(channels > 0 ? std::to_string(channels) : ""));
}

std::string choices_line(const std::vector<Row>& rows) {
    std::string text;
    for (const ChoiceRange& range : choices_by_size(rows)) text += (text.empty() ? "" : "; ") + describe(range);
    return text.empty() ? "" : comment(fmt::format("Algorithm by size: {}.", text));
}

std::string settings_line(const Run& run) {
    const bool multiplies = run.step_factor != 0;
    const Method& method = run.method;
    return comment(
        fmt::format("nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: {} "
                    "validation: {} graph: {} unalign: {}",
                    method.threads, gpus_per_thread(run), run.min_bytes, run.max_bytes,
                    multiplies ? run.step_factor : run.step_bytes, multiplies ? "factor" : "bytes", run.warmups,
                    run.iterations, method.aggregated, run.checks, method.graph_launches, method.misalignment));
}

/// The options that change the times, but are not part of nccl-tests' settings line.
std::string method_line(const Run& run) {
    constexpr const char* blocking[] = {"", "a wait and a barrier after each iteration", "a wait after each iteration",
                                        "an untimed barrier between iterations"};
    const Method& method = run.method;
    std::vector<std::string> parts;
    if (method.checks_every) parts.emplace_back("every iteration verified");
    if (method.is_soak()) parts.push_back("a soak of " + format_duration(method.duration_s));
    if (method.blocking > 0 && method.blocking < std::ssize(blocking)) parts.emplace_back(blocking[method.blocking]);
    if (method.registration == Method::local_registration) parts.emplace_back("registered buffers");
    if (method.registration == Method::symmetric_windows) parts.emplace_back("symmetric windows");
    if (method.cta_policy >= 0) parts.push_back(fmt::format("CTA policy {}", method.cta_policy));
    if (method.null_stream) parts.emplace_back("the null stream");
    if (method.parallel_init) parts.emplace_back("communicators made in parallel");
    if (method.skipped_iterations > 0)
        parts.push_back(
            fmt::format("the first {} left out of the i_ columns", count_of(method.skipped_iterations, "iteration")));
    if (!run.split.empty()) parts.push_back(fmt::format("groups split by {}", run.split));
    return parts.empty() ? "" : comment("With " + list_of(parts));
}

std::string rank_line(const Rank& rank) {
    return comment(fmt::format(" Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}", rank.rank, rank.group,
                               rank.pid, rank.host, rank.device, short_pci(rank), rank.model));
}

/// Such a test prints tables of its own, and none of nccl-tests' columns or totals.
bool has_own_tables(const Run& run) { return run.test == burn_diagnostic.name || run.test == replay_test; }

std::string settings_lines(const RunRecord& record) {
    const Run& run = record.run;
    if (run.test == replay_test) return comment(replay_settings_line(record));
    return (run.test == burn_diagnostic.name ? comment(burn_settings_line(record)) : settings_line(run)) +
           method_line(run);
}

std::string setup_lines(const RunRecord& record) {
    const Run& run = record.run;
    std::string text = settings_lines(record) + comment("");
    text += comment(
        fmt::format("Back end: {}, {} on {}", run.backend, count_of(run.ranks, "rank"), count_of(run.hosts, "host")));
    text += comment("Using devices");
    for (const Rank& rank : record.ranks) text += rank_line(rank);
    return text + comment("");
}

/// An imported log may not name its program.
const std::string& program_of(const Run& run) { return run.program.empty() ? run.test : run.program; }

std::string conclusion_lines(const Run& run) {
    return comment("") + comment("Collective test concluded: " + program_of(run));
}

std::string column_titles(const Method& method) {
    const auto line = [&](const std::array<std::string_view, 6>& titles, const Cells& cells,
                          const std::string& last_titles) {
        return fmt::format("# {:>10}  {:>12}  {:>8}  {:>6}  {:>6}{}{}{}{}\n", titles[0], titles[1], titles[2],
                           titles[3], titles[4], format_cells(cells, method), format_cells(cells, method),
                           method.shows_timestamps ? fmt::format("{:>21}", titles[5]) : "", last_titles);
    };
    return (method.per_iteration
                ? fmt::format("#{:>95}{:>58}\n", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)")
                : fmt::format("#{:>74}{:>31}\n", "out-of-place", "in-place")) +
           line({"size", "count", "type", "redop", "root", "timestamp"},
                {method.shows_cpu_time ? "cputime" : "time", "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99",
                 "i_cv%"},
                method.shows_algorithm ? format_choice_cells("algo", "proto", "nchannels") : "") +
           line({"(B)", "(elements)", "", "", "", "%Y-%m-%d %H:%M:%S"},
                {"(us)", "(GB/s)", "(GB/s)", "", "(us)", "(us)", "(us)", "(%)"}, "");
}

/// Three significant digits. As in nccl-tests, KB, MB and GB are powers of 1,024.
std::string amount_of(std::uint64_t bytes) {
    constexpr const char* units[] = {"B", "KB", "MB", "GB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < std::size(units); ++unit) amount /= 1024;
    return fmt::format("{:.{}f} {}", amount, amount < 10 ? 2 : amount < 100 ? 1 : 0, units[unit]);
}

std::string memory_line(const Run& run) {
    const auto [init, buffers, collective] = run.memory;
    return comment(fmt::format("{:20} : Initialization {} | User-Allocated {} | Collective {} | Total  {}",
                               run.backend == "mpi" ? "Host memory usage" : "GPU memory usage", amount_of(init),
                               amount_of(buffers), amount_of(collective), amount_of(init + buffers + collective)));
}

/// How the communicators were made and counted, and their table. Empty for a run that tested none.
std::vector<std::string> communicator_lines(const RunRecord& record) {
    if (record.communicators.empty()) return {};
    std::vector<std::string> lines{"", "Communicators"};
    const std::string_view prefix = communicator_fact_prefix;
    for (const Fact& fact : record.facts) {
        if (fact.key.starts_with(prefix))
            lines.push_back(fmt::format("  {:13} {}", fact.key.substr(prefix.size()), fact.value));
    }
    lines.emplace_back();
    std::istringstream grid(format_grid(communicator_grid(record.communicators)));
    for (std::string line; std::getline(grid, line);) lines.push_back("  " + line);
    lines.emplace_back();
    return lines;
}

/// It leaves out every list, count and average that would be made from the rows that a condensed run lacks.
std::string format_condensed(const RunRecord& record) {
    const Run& run = record.run;
    std::string text = comment(fmt::format("Rollcall {} run {} seed {}", run.version, run.run_id, run.seed));
    text +=
        comment(fmt::format("{}: {} on {}", program_of(run), count_of(run.ranks, "rank"), count_of(run.hosts, "host")));
    for (const Fact& fact : record.facts) {
        if (fact.key == Fact::note_key) text += comment("Note: " + fact.value);
    }
    if (!record.rows.empty()) text += column_titles(run.method);
    for (const auto line : lines_of(record.rows)) text += format_line(run, line);
    text += comment(fmt::format("Verdict: {}", name_of(run.verdict)));
    for (const std::string& line : finding_lines(record.findings, run.run_id)) text += comment(line);
    return text;
}

}  // namespace

std::string format_header(const RunRecord& record) {
    const Run& run = record.run;
    std::string text = comment(fmt::format("Rollcall {} run {} seed {}", run.version, run.run_id, run.seed));
    text += comment("Collective test starting: " + program_of(run));
    for (const std::string& line : host_check_lines(record)) text += comment(line);
    if (record.ranks.empty() && record.rows.empty()) return text + comment("");

    // An imported table may have come without its header.
    text += record.ranks.empty() ? comment("") : setup_lines(record);
    const std::size_t before_notes = text.size();
    for (const Fact& fact : record.facts) {
        if (fact.key == Fact::note_key) text += comment("Note: " + fact.value);
        if (fact.key.starts_with(Fact::tag_prefix)) {
            text += comment(
                fmt::format("Tag: {}={}", fact.key.substr(std::string_view(Fact::tag_prefix).size()), fact.value));
        }
    }
    if (text.size() != before_notes) text += comment("");
    if (has_own_tables(run)) return text;
    if (run.test != fabric_test) return text + column_titles(run.method);
    for (const std::string& line : fabric_heading_lines(record)) text += comment(line);
    return text;
}

std::string format_line(const Run& run, std::span<const Row> placements) {
    const Row& row = placements.front();
    std::string text = fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}", row.bytes, row.count, one_line(row.dtype),
                                   one_line(row.op), row.root);
    for (const bool in_place : {false, true}) {
        text += format_cells(cells_for(placement_in(placements, in_place), run.method), run.method);
    }
    if (run.method.shows_timestamps) text += fmt::format("{:>21}", local_time(placements.back().unix_time_s));
    if (run.method.shows_algorithm) text += choice_cells(placements);
    text += "\n";
    for (const Row& each : placements) {
        const auto& [samples, p50_us, p99_us, worst_us, drift_percent, passes] = each.summary;
        if (samples == 0) continue;
        text +=
            comment(fmt::format("  summary {}, {}: {}, p50 {:.2f} us, p99 {:.2f} us, worst {:.2f} us, drift {:+.1f}%",
                                each.cycle + 1, each.in_place ? "in place" : "out of place",
                                count_of(samples, "sample"), p50_us, p99_us, worst_us, drift_percent));
    }
    return text;
}

std::string format_round(std::span<const ExperimentRow> round) {
    std::string text;
    for (const std::string& line : round_lines(round)) text += comment(line);
    return text;
}

std::string format_footer(const RunRecord& record) {
    std::string text = record.run.method.shows_algorithm ? "" : choices_line(record.rows);
    for (const std::string& line : communicator_lines(record)) text += comment(line);
    for (const std::string& line : fabric_closing_lines(record)) text += comment(line);
    for (const std::string& line : replay_closing_lines(record)) text += comment(line);
    for (const std::string& line : burn_closing_lines(record)) text += comment(line);
    for (const std::string& line : tuning_closing_lines(record)) text += comment(line);
    for (const HostResult& host : record.host_results) {
        if (host.status != HostResult::good)
            text += comment(fmt::format("{} is {}: {}", host.host, host.status, host.reason));
    }
    if (const CallCount& calls = record.run.calls; calls.made > 0 && record.run.test != burn_diagnostic.name)
        text += comment(fmt::format("Verified {} of {}.", calls.verified, count_of(calls.made, "call")));
    return text + format_from_verdict(record);
}

std::string format_from_verdict(const RunRecord& record) {
    const Run& run = record.run;
    std::string text = comment(fmt::format("Verdict: {}", name_of(run.verdict)));
    for (const std::string& line : finding_lines(record.findings, run.run_id)) text += comment(line);
    for (const Fact& fact : record.facts) {
        if (fact.key == closing_note_key || fact.key == baseline_note_key) text += comment("Note: " + fact.value);
    }
    if (const std::string hint = fabric_hint(record); !hint.empty()) text += comment("Note: " + hint);
    const std::optional<bool> speed = speed_is_okay(record);
    if (run.verdict == Verdict::pass && !speed.has_value() && !is_diagnostic(run.test) && run.test != matrix_test) {
        text += comment("Note: speed was not judged. To set limits, use --min-busbw or --max-latency.");
    }

    if (has_own_tables(run) || run.test == matrix_test) return text + conclusion_lines(run);

    const auto word = [](bool is_okay) { return is_okay ? "OK" : "FAILED"; };
    std::int64_t wrong = total_wrong(record.experiments) +
                         (record.communicators.empty() ? total_wrong(record.rows) : total_wrong(record.communicators));
    for (const TuningRow& row : record.tuning_rows) wrong += row.wrong;
    const double busbw = record.experiments.empty() ? average_busbw(record.rows) : average_busbw(record.experiments);
    // `0 FAILED` would read as wrong data. The next line ends in FAILED instead, for the health checks that look for
    // it.
    if (wrong > 0 || !is_unfinished(run))
        text += comment(fmt::format("Out of bounds values : {} {}", wrong, word(data_is_okay(run))));
    text += comment(fmt::format("Avg bus bandwidth    : {:g} {}", busbw, speed ? word(*speed) : ""));
    text += conclusion_lines(run);
    if (run.method.shows_memory && !record.rows.empty()) text += memory_line(run);
    // Scripts written for nccl-tests may count lines from the end.
    return is_named_like_nccl_tests(run.program) ? text + "#\n\n" : text;
}

std::string format_run(const RunRecord& record) {
    if (is_condensed(record)) return format_condensed(record);
    std::string text = format_header(record);
    for (const auto line : lines_of(record.rows)) text += format_line(record.run, line);
    for (const auto round : rounds_of(record.experiments)) text += format_round(round);
    const bool has_periods = !record.replay_rows.empty() && record.replay_rows.back().period > 0;
    for (const ReplayRow& row : record.replay_rows) {
        if (has_periods && row.is_whole_step()) text += comment(replay_period_line(row));
    }
    return text + format_footer(record);
}

}  // namespace rollcall
