#include "importer/table_reader.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "importer/failure_cause.hpp"
#include "importer/log_time.hpp"
#include "importer/scanner.hpp"
#include "importer/table_header.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// Returns where a run's first line starts. It may be joined to the unfinished last line of a killed run.
std::size_t find_opening(std::string_view text) {
    const std::size_t at = text.rfind("# ");
    if (at == std::string_view::npos) return at;
    Scanner in(text.substr(at + 2));
    return in.take("nThread ") || in.take("nccl-tests version ") || in.take("Collective test starting: ") ||
                   in.take_shape("Rollcall 9")
               ? at
               : std::string_view::npos;
}

bool is_in_table(const OpenRun& run) { return run.reached == TablePart::titles || run.reached == TablePart::rows; }

bool is_unended(const OpenRun& run) { return run.reached < TablePart::footer; }

void add_failure(OpenRun& run, const Finding& failure, bool is_trace) {
    constexpr std::size_t max_failures = 32;
    std::vector<Finding>& findings = run.record.findings;
    if (is_trace && run.has_failed) return;
    run.has_failed = true;
    if (findings.size() < max_failures && std::ranges::count(findings, failure) == 0) findings.push_back(failure);
}

}  // namespace

void TableReader::read(std::string_view line, std::uint64_t number) {
    std::string plain(line);
    replace_by_spaces(plain, replacement_character);
    prefixes_.add(std::move(plain), number);
    while (const auto found = prefixes_.next(false)) read_found(*found);
}

void TableReader::read_found(const FoundLine& found) {
    number_ = found.number;
    was_nccl_log_ = false;
    bool is_used = false;
    for (std::string_view rest = found.text;;) {
        line_ = strip_prefixes(rest);
        line_.stream.insert(0, found.stream);
        if (line_.time.empty()) line_.time = found.time;
        const std::string_view text = line_.text;
        const std::size_t end = find_output_tag(text);
        line_.text = text.substr(0, end);
        if (end == std::string_view::npos || !trim(line_.text).empty()) is_used |= read_piece();
        if (end == std::string_view::npos) break;
        rest = text.substr(end);
    }
    if (was_nccl_log_) {
        if (!is_used) ++counts_.nccl_log;
        return;
    }
    if (!is_used) {
        counts_.add_unknown(number_);
        if (contains_measured_row(found.text)) note_unread_row(stream(), number_);
        note_other_line(found.text);
    } else if (!trim(line_.text).empty()) {
        last_other_line_.clear();
    }
}

void TableReader::note_other_line(std::string_view whole) {
    // Text that looked like a host's label may be the start of the message, as in `error: `.
    const std::string_view text = trim(line_.host.empty() ? line_.text : whole);
    // A shell's trace explains nothing, and may hold a secret.
    if (text.starts_with('+') || text.starts_with('#')) return;
    last_other_line_ = text;
    if (!reads_as_an_error(text)) return;
    OpenRun* const run = run_on(line_.host);
    // The lines after a failure are mostly the launcher's report of that failure.
    if (run != nullptr && (!run->has_failed || (run->causes.empty() && is_setup_error(text)))) {
        add_cause(*run, text);
    } else if (is_setup_error(text) && (run == nullptr || std::ranges::count(run->causes, text) == 0)) {
        early_setup_error_ = text;
    }
}

bool TableReader::read_piece() {
    const std::string_view text = trim(line_.text);
    if (text.empty()) return line_.host.empty() || streams_.contains(line_.stream);
    if (const std::size_t at = find_opening(text); at != std::string_view::npos) {
        return read_comment(trim(text.substr(at + 1)));
    }
    if (text.starts_with('#')) return read_comment(trim(text.substr(1)));
    const auto interleaved = find_interleaved_line(text, line_.host, hosts_);
    if (!interleaved) return read_cells(text);
    const bool has_cells = read_cells(interleaved->before);
    if (interleaved->is_nccl_log && !runs_.empty() && is_unended(runs_.back()))
        runs_.back().nccl_log.take(text.substr(interleaved->before.size()));
    return read_interleaved_line(*interleaved) || has_cells;
}

bool TableReader::read_comment(std::string_view text) {
    Scanner in(text);
    if (is_decoration(text)) return true;
    if (Scanner(text).take_shape("Rollcall 9") && in.take("Rollcall ")) {
        read_rollcall_line(in.rest(), run_reaching(TablePart::version));
    } else if (in.take("nccl-tests version ")) {
        read_version_line(in.rest(), run_reaching(TablePart::version));
    } else if (in.take("Collective test starting:")) {
        run_reaching(TablePart::program).record.run.program = trim(in.rest());
    } else if ((in.take("nThreads:") || in.take("nThread ")) && text.find("minBytes") != std::string_view::npos) {
        read_settings_line(in.rest(), run_reaching(TablePart::settings));
    } else if (in.take("Rank ")) {
        return read_rank(in.rest());
    } else if (in.take("Out of bounds values")) {
        return read_footer(in.rest());
    } else {
        OpenRun* const run = stream().newest();
        return read_titles(text) || read_ending(text) ||
               (run != nullptr && is_unended(*run) && read_optional_line(text, *run));
    }
    return true;
}

bool TableReader::read_rank(std::string_view text) {
    const auto rank = read_rank_line(text);
    if (!rank) return false;
    OpenRun* run = stream().claim(
        [&](const OpenRun& open) { return open.reached <= TablePart::ranks && open.rank_count() <= rank->rank; });
    if (run == nullptr) run = &begin_run();
    run->reached = TablePart::ranks;
    run->record.ranks.push_back(*rank);
    hosts_.insert(rank->host);
    return true;
}

bool TableReader::read_titles(std::string_view text) {
    const auto layout = TableLayout::titled(text);
    if (!layout) return false;
    OpenRun& run = run_reaching(TablePart::titles);
    run.layout = *layout;
    run.record.run.method.shows_cpu_time = layout->has("cputime");
    run.record.run.method.shows_timestamps = layout->has("timestamp");
    run.record.run.method.shows_algorithm = layout->has("algo");
    return true;
}

bool TableReader::read_footer(std::string_view text) {
    Scanner in(text);
    in.take_any(": \t");
    const auto count = to_number<double>(in.take_word());
    const std::string_view word = in.take_word();
    if (!count || (word != "OK" && word != "FAILED" && *count == 0)) {
        // Even a footer that cannot be read shows that the row before it was not cut off.
        if (const OpenRun* const last = stream().newest(); last != nullptr && !last->is_mixed)
            drop_unread_row(stream());
        return false;
    }
    const auto may_end = [&](const OpenRun& open) {
        return is_unended(open) && (open.is_mixed || &open == stream().newest());
    };
    OpenRun* run = stream().claim([&](const OpenRun& open) { return may_end(open) && !open.next_size; });
    if (run == nullptr) run = stream().claim(may_end);
    if (run == nullptr) return false;
    if (!run->is_mixed) drop_unread_row(stream());
    // A run that reached its footer printed rows. If it has none, their prefix was mistaken for another job's.
    if (run->record.rows.empty() && run->first_unread_row == 0) run->first_unread_row = run->first_stray_row;
    run->reached = TablePart::footer;
    run->has_footer = true;
    run->footer_counts_wrong = *count != 0;
    run->footer_failed = word != "OK";
    run->record.run.finished = format_utc(read_log_time(line_.time));
    return true;
}

bool TableReader::read_ending(std::string_view text) {
    const auto run_at = [&](TablePart part) {
        OpenRun* const run = stream().newest([&](const OpenRun& open) { return open.reached == part; });
        if (run != nullptr) run->reached = part == TablePart::footer ? TablePart::average : TablePart::conclusion;
        return run;
    };
    Scanner in(text);
    OpenRun* run = stream().newest();
    if (in.take("Avg bus bandwidth")) {
        // A run of Rollcall's that could not finish prints no count of wrong values.
        if (run != nullptr && is_unended(*run) && run->verdict > Verdict::slow) read_footer("0 FAILED");
        run = run_at(TablePart::footer);
        if (run == nullptr) return false;
        in.take_any(": \t");
        run->add_fact({"", import_key::average_busbw, std::string(in.take_word())});
        run->average_failed = in.take_word() == "FAILED";
    } else if (in.take("Collective test concluded:")) {
        run = run_at(TablePart::average);
        if (run == nullptr) return false;
        if (run->record.run.program.empty()) run->record.run.program = trim(in.rest());
    } else if (run != nullptr && is_unended(*run) && in.take("Verdict: ")) {
        run->verdict = parse_verdict(in.rest());
    } else if (run != nullptr && is_unended(*run) && run->verdict && in.take("Finding: ")) {
        run->record.findings.push_back({*run->verdict, -1, "", std::string(in.rest())});
    } else {
        return false;
    }
    return true;
}

bool TableReader::read_interleaved_line(const InterleavedLine& interleaved) {
    constexpr std::size_t max_hosts = 100'000;
    was_nccl_log_ = interleaved.is_nccl_log;
    if (interleaved.is_nccl_log && interleaved.before.empty() && hosts_.size() < max_hosts)
        hosts_.emplace(interleaved.host);
    OpenRun* const run = interleaved.version || interleaved.failure ? run_on(interleaved.host) : nullptr;
    if (run == nullptr) return interleaved.failure && read_later_failure(interleaved);
    // A run that a launcher ended lacks its footer, and so cannot pass.
    if (interleaved.is_from_launcher) return false;
    if (interleaved.version)
        run->add_fact({std::string(interleaved.is_nccl_log ? interleaved.host : ""), interleaved.version->key,
                       interleaved.version->value});
    // A trace with no failure before it follows a message in free text.
    if (interleaved.is_trace && !run->has_failed && run->causes.empty()) add_cause(*run, last_other_line_);
    if (interleaved.failure) add_failure(*run, *interleaved.failure, interleaved.is_trace);
    return true;
}

// A failure after the footer may come from this run's clean-up or from the next job's start. Only a pid shows which.
bool TableReader::read_later_failure(const InterleavedLine& interleaved) {
    if (runs_.empty() || is_unended(runs_.back()) || runs_.back().verdict > Verdict::pass) return false;
    OpenRun& run = runs_.back();
    if (!run.later_failure) {
        run.later_failure = interleaved.failure;
        run.add_fact({"", import_key::later_failure, interleaved.failure->text});
    }
    const auto is_writer = [&](const Rank& rank) {
        return rank.host == interleaved.host && rank.pid == interleaved.pid;
    };
    if (!run.has_failed && std::ranges::any_of(run.record.ranks, is_writer))
        add_failure(run, *run.later_failure, false);
    return true;
}

bool TableReader::read_cells(std::string_view text) {
    // Most other programs' log lines start with a bracket.
    TableCells cells = cells_in(text.substr(0, text.find('[')));
    separate_algorithm(cells);
    RunStream& from = stream();
    OpenRun* const table = from.newest(is_in_table);
    if (starts_a_row(cells)) {
        const TableLayout layout = table != nullptr ? table->layout : TableLayout();
        const std::vector<Row> rows = layout.rows_of(cells);
        if (rows.empty() && (table == nullptr || !known_type_name(cells[2]))) return false;
        drop_unread_row(from);
        if (!rows.empty()) return add_rows(rows);
        from.pending = std::move(cells);
        from.pending_since = number_;
    } else if (table != nullptr && !from.pending.empty() && table->layout.continues_a_row(cells)) {
        from.pending.insert(from.pending.end(), cells.begin(), cells.end());
    } else {
        const auto choice = choice_in_cells(cells);
        return choice && table != nullptr && from.pending.empty() && table->add_choice(*choice);
    }
    ++from.pending_lines;
    if (table->layout.lacks_cells(from.pending)) return true;
    const std::vector<Row> rows = table->layout.rows_of(from.pending);
    if (!rows.empty()) from.pending.clear();
    drop_unread_row(from);
    return rows.empty() || add_rows(rows);
}

bool TableReader::add_rows(const std::vector<Row>& rows) {
    OpenRun* run = stream().claim(
        [&](const OpenRun& open) { return is_in_table(open) && (!open.has_settings || open.expects(rows[0])); });
    if (run == nullptr) {
        run = stream().claim([&](const OpenRun& open) {
            return open.is_mixed ? is_in_table(open) : is_unended(open) && &open == stream().newest();
        });
    }
    const bool has_no_header = run == nullptr || !run->has_settings;
    if (has_no_header && !runs_.empty() && run != &runs_.back() && runs_.back().reached == TablePart::titles)
        runs_.back().first_stray_row = number_;
    (run != nullptr ? *run : begin_run()).add_line(rows);
    return true;
}

OpenRun& TableReader::begin_run() {
    RunStream& into = streams_[line_.stream];
    drop_pending(into);
    OpenRun& run = runs_.emplace_back();
    run.first_line = number_;
    add_cause(run, std::exchange(early_setup_error_, ""));
    run.record.run.started = format_utc(read_log_time(line_.time));
    into.add(run);
    return run;
}

OpenRun& TableReader::run_reaching(TablePart part) {
    OpenRun* run = stream().claim([&](const OpenRun& open) { return open.reached < part; });
    if (run == nullptr) run = &begin_run();
    run->reached = part;
    return *run;
}

OpenRun* TableReader::run_on(std::string_view host) {
    constexpr std::size_t max_searched = 1024;
    const auto has_host = [&](const OpenRun& run) {
        return std::ranges::find(run.record.ranks, host, &Rank::host) != run.record.ranks.end();
    };
    const auto is_current = [&](const OpenRun& run) { return is_unended(run) && (run.is_mixed || !run.has_successor); };
    OpenRun* const own = stream().newest();
    if (own != nullptr && !own->is_mixed) return is_unended(*own) ? own : nullptr;
    OpenRun* any = nullptr;
    for (std::size_t back = 1; back <= std::min(runs_.size(), max_searched); ++back) {
        OpenRun& run = runs_[runs_.size() - back];
        if (!is_current(run)) continue;
        if (has_host(run)) return &run;
        if (any == nullptr) any = &run;
    }
    return any;
}

// A stream is kept only once it has a run, since any line may seem to have a label.
RunStream& TableReader::stream() {
    const auto found = streams_.find(line_.stream);
    return found == streams_.end() ? no_stream_ : found->second;
}

void TableReader::note_unread_row(const RunStream& stream, std::uint64_t number) {
    if (counts_.first_unread_row == 0) counts_.first_unread_row = number;
    if (runs_.empty()) return;
    OpenRun& run = stream.newest() != nullptr ? *stream.newest() : runs_.back();
    if (is_unended(run) && run.first_unread_row == 0) run.first_unread_row = number;
}

void TableReader::drop_pending(RunStream& stream) {
    if (!stream.pending.empty()) {
        counts_.add_unknown(stream.pending_since, stream.pending_lines);
        if (OpenRun* const run = stream.newest(is_in_table)) ++run->damaged_rows;
    }
    stream.pending.clear();
    stream.pending_lines = 0;
}

void TableReader::drop_unread_row(RunStream& stream) {
    if (!stream.pending.empty()) note_unread_row(stream, stream.pending_since);
    drop_pending(stream);
}

std::vector<LoggedRun> TableReader::finish() {
    while (const auto found = prefixes_.next(true)) read_found(*found);
    for (auto& [label, each] : streams_) drop_pending(each);
    std::vector<LoggedRun> runs;
    for (LoggedRun& run : runs_) {
        if (run.has_settings || run.verdict || !run.record.rows.empty() || !run.record.ranks.empty()) {
            runs.push_back(std::move(run));
        }
    }
    return runs;
}

}  // namespace rollcall
