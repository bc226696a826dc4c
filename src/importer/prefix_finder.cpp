#include "importer/prefix_finder.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "importer/logged_run.hpp"
#include "importer/prefix.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

constexpr std::size_t longest_prefix_bytes = 1024;
constexpr std::size_t lookahead_lines = 64;
constexpr std::string_view row_kind = "row";

bool is_a_digit(char c) { return c >= '0' && c <= '9'; }
bool is_a_blank(char c) { return c == ' ' || c == '\t'; }

bool is_in_a_word(char c) {
    const auto code = static_cast<unsigned char>(c);
    return std::isalnum(code) != 0 || code >= 0x80 || c == '-' || c == '_' || c == '.' || c == '/';
}

/// Takes blanks, and then a word or one mark of punctuation.
std::string_view take_token(std::string_view& text) {
    while (!text.empty() && is_a_blank(text.front())) text.remove_prefix(1);
    const auto word = static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_a_word) - text.begin());
    const std::string_view token = text.substr(0, std::max<std::size_t>(word, 1));
    text.remove_prefix(token.size());
    return token;
}

char shape_of_token(std::string_view token) { return is_in_a_word(token.front()) ? 'w' : token.front(); }

std::string shape_of(std::string_view prefix) {
    std::string shape;
    for (auto token = take_token(prefix); !token.empty(); token = take_token(prefix)) shape += shape_of_token(token);
    return shape;
}

/// How much of the start of `line` has this shape; 0 if it has another.
std::size_t bytes_in_shape(std::string_view line, std::string_view shape) {
    std::string_view rest = line;
    for (const char expected : shape) {
        const std::string_view token = take_token(rest);
        if (token.empty() || shape_of_token(token) != expected) return 0;
    }
    return line.size() - rest.size();
}

/// Whether a word that begins with a letter may differ between two lines of one process.
bool is_time_or_serial(std::string_view word) {
    constexpr std::string_view calendar =
        " jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm ";
    if (calendar.find(" " + to_lower(word) + " ") != std::string_view::npos) return true;
    // For example glog's I0304, which contains the date.
    if (word.size() > 1 && std::isupper(static_cast<unsigned char>(word[0])) != 0 && is_a_digit(word[1])) return true;
    return word.size() >= 8 && word.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

struct PrefixLabel {
    std::string names;
    std::string ids;
};

/// Returns the names in a prefix, and the numbers that are clearly ids, as in `pid=77` and `sh[77]`. Any other number
/// may be a time or a line number. Treating two jobs as one is the safer mistake, since the table reader detects it.
PrefixLabel label_in(std::string_view whole) {
    // The line break keeps the prefix's end, such as the `12:` of grep -n, from being taken for srun's label.
    const std::string ended = std::string(trim(whole)) + "\n";
    const BareLine bare = strip_prefixes(ended);
    std::string_view prefix = bare.text;
    constexpr std::string_view id_names[] = {"pid", "rank", "task", "node", "worker", "job", "ip"};
    // A debug build's `main(), file.cu:12, ` differs from line to line.
    if (const std::size_t call = prefix.find("(), "); call != std::string_view::npos) {
        prefix = prefix.substr(0, prefix.substr(0, call).find_last_not_of(Scanner::name_letters) + 1);
    }
    PrefixLabel label{bare.stream + ' ', ""};
    std::string_view name;
    bool is_in_bracket = false;
    for (auto token = take_token(prefix); !token.empty(); token = take_token(prefix)) {
        if (!is_in_a_word(token.front())) {
            is_in_bracket = token == "[" && !name.empty() && name.data() + name.size() == token.data();
            continue;
        }
        const auto first = static_cast<unsigned char>(token.front());
        const bool is_name = std::isalpha(first) != 0 || first >= 0x80;
        const bool is_id = (is_in_bracket && to_number<int>(token)) || std::ranges::count(id_names, to_lower(name)) > 0;
        name = is_name && !is_log_level(token) ? token : "";
        if (!name.empty() && !is_time_or_serial(name)) label.names.append(name) += ' ';
        if (!is_name && is_id) label.ids.append(token) += ' ';
        is_in_bracket = false;
    }
    return label;
}

std::string_view time_stamp_in(std::string_view prefix) {
    for (std::size_t at = 0; at < prefix.size(); ++at) {
        if (at > 0 && is_in_a_word(prefix[at - 1])) continue;
        if (const std::string_view time = strip_prefixes(prefix.substr(at)).time; !time.empty()) return time;
    }
    return "";
}

/// Where `SIZE COUNT TYPE` starts, or npos.
std::size_t find_row(std::string_view text) {
    const auto digits_before = [&](std::size_t end) {
        while (end > 0 && is_a_digit(text[end - 1])) --end;
        return end;
    };
    const auto blanks_before = [&](std::size_t end) {
        while (end > 0 && is_a_blank(text[end - 1])) --end;
        return end;
    };
    for (std::size_t type = 1; type < text.size(); ++type) {
        if (!is_a_blank(text[type - 1]) || text[type] < 'a' || text[type] > 'z') continue;
        const std::size_t count_end = blanks_before(type);
        const std::size_t count = digits_before(count_end);
        const std::size_t size_end = blanks_before(count);
        const std::size_t size = digits_before(size_end);
        if (count == count_end || size_end == count || size == size_end) continue;
        if (known_type_name(Scanner(text.substr(type)).take_word())) return size;
    }
    return std::string_view::npos;
}

struct TableText {
    std::size_t at = 0;
    std::string_view kind;
};

/// Finds a line of a table that nothing else would print.
std::optional<TableText> find_table_text(std::string_view text) {
    constexpr std::string_view comments[] = {"nccl-tests version ",
                                             "Rollcall ",
                                             "Collective test ",
                                             "nThread",
                                             "Using devices",
                                             "Rank ",
                                             "size ",
                                             "(B) ",
                                             "Out of bounds values",
                                             "Avg bus bandwidth"};
    // NCCL's own lines are most of many logs, and no table follows one.
    text = text.substr(0, longest_prefix_bytes + 64);
    text = text.substr(0, text.find(" NCCL INFO "));
    for (std::size_t at = text.find("# "); at != std::string_view::npos; at = text.find("# ", at + 1)) {
        const std::string_view comment = trim(text.substr(at + 1));
        for (const std::string_view start : comments) {
            if (comment.starts_with(start)) return TableText{at, start};
        }
    }
    const std::size_t row = find_row(text);
    return row == std::string_view::npos ? std::nullopt : std::optional(TableText{row, row_kind});
}

}  // namespace

void PrefixFinder::add(std::string line, std::uint64_t number) {
    BufferedLine& buffered = buffered_.emplace_back(BufferedLine{std::move(line), number});
    const std::string_view text = buffered.text;
    const auto table = find_table_text(text);
    if (!table) return;
    const bool has_prefix = !trim(text.substr(0, table->at)).empty();
    const std::size_t known =
        !has_prefix ? table->at : std::min(text.size() - strip_prefixes(text).text.size(), table->at);
    std::string_view unknown = text.substr(known, table->at - known);
    // The reader takes mpirun's tags off by itself, wherever they are.
    unknown = unknown.substr(0, find_output_tag(unknown));
    // A comment may quote a row, and a row that is commented out is no result.
    if (trim(unknown) == "#" || trim(unknown).starts_with("# ")) return;
    buffered.prefix_bytes = known + unknown.size();
    buffered.has_known_prefix = trim(unknown).empty();
    buffered.shape = shape_of(text.substr(0, *buffered.prefix_bytes));
    if (!buffered.has_known_prefix) {
        note_shape(buffered.shape, table->kind);
        note_ids(text.substr(0, *buffered.prefix_bytes), table->kind);
    }
    shape_of_last_row_ = table->kind == row_kind ? buffered.shape : "";
}

void PrefixFinder::note_ids(std::string_view prefix, std::string_view kind) {
    constexpr std::size_t max_names = 4096;
    // Jobs that start together all begin with the same kind of line, or with one of two.
    constexpr std::size_t min_kinds = 3;
    PrefixLabel label = label_in(prefix);
    if (label.ids.empty()) return;
    if (ids_by_names_.size() == max_names) ids_by_names_.clear();
    IdHistory& history = ids_by_names_[label.names];
    if (std::ranges::find(history.latest, label.ids) == history.latest.end()) {
        history.kinds_with_new_ids.insert(kind);
    } else {
        history.kinds_with_new_ids.clear();
    }
    if (history.kinds_with_new_ids.size() >= min_kinds) history.changes_each_line = true;
    history.latest.push_back(std::move(label.ids));
    if (history.latest.size() > 2 * lookahead_lines) history.latest.pop_front();
}

std::string PrefixFinder::stream_of(std::string_view prefix, bool is_of_a_table) const {
    const auto [names, ids] = label_in(prefix);
    const auto history = ids_by_names_.find(names);
    if (history == ids_by_names_.end() || !history->second.changes_each_line) return names + ids;
    const bool is_on_another_line = std::ranges::count(history->second.latest, ids) > (is_of_a_table ? 1 : 0);
    return is_on_another_line ? names + ids : names;
}

void PrefixFinder::note_shape(const std::string& shape, std::string_view kind) {
    constexpr std::size_t max_shapes = 4096;
    if (first_kind_by_shape_.size() == max_shapes) first_kind_by_shape_.clear();
    const std::string_view first_kind = first_kind_by_shape_.emplace(shape, kind).first->second;
    if ((kind != first_kind || shape == shape_of_last_row_) && prefix_shapes_.size() < max_shapes) {
        prefix_shapes_.insert(shape);
    }
}

std::size_t PrefixFinder::prefix_bytes_of(const BufferedLine& line) {
    constexpr std::size_t max_in_use = 8;
    // This applies even if the prefix seems known, since the `12:` of grep -n looks like srun's label only before a
    // row.
    if (line.prefix_bytes && prefix_shapes_.contains(line.shape)) {
        std::erase(shapes_in_use_, line.shape);
        shapes_in_use_.push_front(line.shape);
        if (shapes_in_use_.size() > max_in_use) shapes_in_use_.pop_back();
        return *line.prefix_bytes;
    }
    if (line.has_known_prefix) {
        shapes_in_use_.clear();
        return 0;
    }
    // A run's first line may be joined to a killed run's last line, which hides its shape.
    if (line.prefix_bytes) {
        for (std::size_t bytes = line.shape.size(); bytes > 0; --bytes) {
            if (const auto shape = prefix_shapes_.find(line.shape.substr(0, bytes)); shape != prefix_shapes_.end())
                return bytes_in_shape(line.text, *shape);
        }
    }
    std::size_t longest = 0;
    for (const std::string& shape : shapes_in_use_) longest = std::max(longest, bytes_in_shape(line.text, shape));
    return longest;
}

std::optional<FoundLine> PrefixFinder::next(bool has_ended) {
    if (buffered_.size() <= (has_ended ? 0 : lookahead_lines)) return std::nullopt;
    BufferedLine& line = buffered_.front();
    FoundLine found{.number = line.number};
    if (const std::size_t bytes = prefix_bytes_of(line); bytes > 0) {
        const std::string_view prefix = std::string_view(line.text).substr(0, bytes);
        found.stream = stream_of(prefix, line.prefix_bytes.has_value());
        if (line.prefix_bytes) found.time = time_stamp_in(prefix);
        line.text.erase(0, bytes);
    }
    found.text = std::move(line.text);
    buffered_.pop_front();
    return found;
}

bool contains_measured_row(std::string_view line) {
    constexpr int min_figures = 4;
    const std::size_t at = find_row(line);
    if (at == std::string_view::npos) return false;
    Scanner in(line.substr(at));
    for (int cell = 0; cell < 4; ++cell) in.take_word();
    for (int figure = 0; figure < min_figures; ++figure) {
        const std::string_view word = in.take_word();
        if (word.empty() || !(is_a_digit(word.front()) || word == "-1" || word == "N/A")) return false;
    }
    return true;
}

}  // namespace rollcall
