#include "importer/prefix.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "importer/scanner.hpp"

// Each `take_` function works on a copy of the scanner, and changes the line only once it knows that it matches.

namespace rollcall {
namespace {

void add_label(BareLine& line, std::string_view label) {
    if (!line.stream.empty()) line.stream += ' ';
    line.stream += label;
}

void add_task(BareLine& line, std::string_view label) {
    add_label(line, label);
    line.task = to_number<int>(label.substr(label.find_last_not_of(Scanner::digits) + 1)).value_or(line.task);
}

bool take_space(Scanner& in) { return in.take(" ") || in.take("\t") || in.rest().empty(); }

bool take_channel(Scanner& in) { return in.take("<stdout>:") || in.take("<stderr>:") || in.take("<stddiag>:"); }

/// `[1,0]<stdout>:`; from Open MPI 5 also `[prterun-a-7@1,0]<stdout>:` and `[1,0][node01:77]<stdout>:`.
bool take_mpirun_tag(Scanner& in, BareLine& line) {
    if (!in.take("[")) return take_channel(in);
    const std::string_view label = in.take_until("] ");
    if (label.find(',') == std::string_view::npos || !in.take("]")) return false;
    while (in.take("[")) {
        in.take_until("]");
        in.take("]");
    }
    if (!take_channel(in)) return false;
    add_task(line, label);
    return true;
}

bool take_srun_label(Scanner& in, BareLine& line) {
    const std::string_view task = in.take_any(Scanner::digits);
    if (task.empty() || !in.take(":") || !take_space(in)) return false;
    add_task(line, task);
    return true;
}

bool take_bracketed_label(Scanner& in, BareLine& line) {
    if (!in.take("[")) return false;
    const std::string_view label = in.take_until("] ");
    if (label.empty() || !in.take("]")) return false;
    if (label.starts_with("pod/") && take_space(in)) {
        add_label(line, label);
        return true;
    }
    const bool is_mpiexecs = to_number<int>(label) && take_space(in);
    const bool is_torchruns = label.find_first_not_of(Scanner::name_letters) == std::string_view::npos &&
                              to_number<int>(label.substr(label.size() - 1)) && in.take(":");
    if (is_mpiexecs || is_torchruns) add_task(line, label);
    return is_mpiexecs || is_torchruns;
}

bool take_name_label(Scanner& in, BareLine& line) {
    const std::string_view name = in.take_any(Scanner::name_letters);
    if (name.empty() || name == "srun") return false;
    const bool is_host = in.take(":");
    if (!is_host && (in.take_any(" ").empty() || !in.take("|"))) return false;
    if (!take_space(in)) return false;
    if (!is_log_level(name)) add_label(line, name);
    if (is_host) line.host = name;
    return true;
}

bool take_time_stamp(Scanner& in, BareLine& line) {
    const bool is_bracketed = in.take("[");
    const Scanner start = in;
    const bool has_date = in.take_shape("9999-99-99T99:99:99") || in.take_shape("9999-99-99 99:99:99") ||
                          in.take_shape("aaa aaa _9 99:99:99 9999");
    if (!has_date && !in.take_shape("aaa _9 99:99:99") && !in.take_shape("99:99:99")) return false;
    if (in.take(".") || in.take(",")) in.take_any(Scanner::digits);
    for (const std::string_view zone : {"Z", "+99:99", "-99:99", "+9999", "-9999"}) {
        if (in.take_shape(zone)) break;
    }
    const std::string_view time = in.since(start);
    if (is_bracketed && !in.take("]")) return false;
    const bool is_mpiruns = in.rest().starts_with('[') || in.rest().starts_with('<');
    in.take(":");
    if (!take_space(in) && !is_bracketed && !is_mpiruns) return false;
    if (!in.take_shape("stdout a ")) in.take_shape("stderr a ");
    if (has_date) line.time = time;
    return true;
}

bool take_source_place(Scanner& in, BareLine& /*line*/) {
    return !in.take_any(Scanner::name_letters).empty() && in.take("(), ") && !in.take_until(": ").empty() &&
           in.take(":") && !in.take_any(Scanner::digits).empty() && in.take(",") && take_space(in);
}

bool strip_one_prefix(BareLine& line) {
    Scanner start(line.text);
    start.take_any(Scanner::blanks);
    for (const auto take : {take_time_stamp, take_mpirun_tag, take_srun_label, take_bracketed_label, take_name_label,
                            take_source_place}) {
        Scanner in = start;
        if (!take(in, line)) continue;
        line.text = in.rest();
        return true;
    }
    return false;
}

}  // namespace

BareLine strip_prefixes(std::string_view line) {
    constexpr int max_prefixes = 8;
    BareLine bare{.text = line};
    for (int count = 0; count < max_prefixes && strip_one_prefix(bare);) ++count;
    return bare;
}

bool is_log_level(std::string_view word) {
    constexpr std::string_view levels[] = {"trace",  "debug",    "dbg",     "verbose", "info",  "inf",
                                           "notice", "warn",     "warning", "wrn",     "error", "err",
                                           "crit",   "critical", "fatal",   "stdout",  "stderr"};
    return std::ranges::count(levels, to_lower(word)) > 0;
}

std::size_t find_output_tag(std::string_view text) {
    constexpr std::size_t longest_tag = 128;
    for (std::size_t end = text.find("]<std"); end != std::string_view::npos; end = text.find("]<std", end + 1)) {
        for (std::size_t at = text.find('[', end - std::min(end, longest_tag)); at < end; at = text.find('[', at + 1)) {
            Scanner in(text.substr(at, 2 * longest_tag));
            BareLine ignored;
            if (take_mpirun_tag(in, ignored)) return at;
        }
    }
    return std::string_view::npos;
}

}  // namespace rollcall
