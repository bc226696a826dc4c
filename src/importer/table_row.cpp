#include "importer/table_row.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.hpp"
#include "importer/log_time.hpp"
#include "importer/logged_run.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

constexpr std::string_view no_value = "N/A";

bool starts_with_letter(std::string_view text) {
    return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0;
}

/// rccl-tests adds an asterisk to an error that is over its bound.
std::optional<double> starred_number(std::string_view cell) {
    return to_number<double>(cell.substr(0, cell.size() - (cell.ends_with('*') ? 1 : 0)));
}

bool is_figure(std::string_view cell) {
    return cell == no_value || starred_number(cell) || Scanner(cell).take_shape("9999-99-99") ||
           Scanner(cell).take_shape("99:99:99");
}

template <class Number>
bool read_cell(std::string_view cell, Number& value) {
    const auto number = to_number<Number>(cell);
    value = number.value_or(0);
    return number.has_value();
}

/// A time that rounds to 0 gives bandwidths of inf or nan.
bool read_bandwidth(std::string_view cell, double& value) {
    if (!read_cell(cell, value)) return false;
    if (!std::isfinite(value)) value = 0;
    return value >= 0;
}

bool read_time(std::string_view cell, double& value) {
    return read_cell(cell, value) && std::isfinite(value) && value >= 0;
}

bool read_check(std::string_view title, std::string_view cell, std::int64_t& wrong) {
    const auto number = starred_number(cell);
    if (!number) return cell == no_value;
    if (title == "#wrong" || *number == 0) {
        wrong = wrong_count_of(*number);
    } else {
        wrong = cell.ends_with('*') || !std::isfinite(*number) ? 1 : unjudged_error;
    }
    return true;
}

/// An unknown column is skipped.
bool read_column(std::string_view title, const std::string& cell, Row& row) {
    if (title == "size") return read_cell(cell, row.bytes);
    if (title == "count") return read_cell(cell, row.count);
    if (title == "type") row.dtype = known_type_name(cell).value_or(cell);
    if (title == "redop") row.op = cell;
    if (title == "root") return read_cell(cell, row.root);
    if (title == "time") return read_time(cell, row.time_us);
    if (title == "cputime") return read_time(cell, row.cpu_time_us);
    if (title == "algbw") return read_bandwidth(cell, row.algbw);
    if (title == "busbw") return read_bandwidth(cell, row.busbw);
    if (title == "#wrong" || title == "error") return read_check(title, cell, row.wrong);
    return true;
}

bool is_time_title(std::string_view title) { return title == "time" || title == "cputime"; }

}  // namespace

TableCells cells_in(std::string_view text) {
    TableCells cells;
    Scanner in(text);
    for (auto word = in.take_word(); !word.empty(); word = in.take_word()) cells.emplace_back(word);
    return cells;
}

TableLayout::TableLayout()
    : titles_(cells_in("size count type redop root time algbw busbw #wrong time algbw busbw #wrong")) {}

std::optional<TableLayout> TableLayout::titled(std::string_view text) {
    TableLayout layout;
    TableCells& titles = layout.titles_ = cells_in(text);
    const auto times = std::ranges::count_if(titles, is_time_title);
    if (titles.size() < 3 || titles[0] != "size" || titles[1] != "count" || titles[2] != "type" || times < 1 ||
        times > 2 || std::ranges::count(titles, "algbw") != times || std::ranges::count(titles, "busbw") != times) {
        return std::nullopt;
    }
    if (const auto stamp = std::ranges::find(titles, "timestamp"); stamp != titles.end()) titles.insert(stamp, "day");
    return layout;
}

bool TableLayout::has(std::string_view title) const { return std::ranges::count(titles_, title) > 0; }

// Old versions leave the op blank for a collective that reduces nothing.
bool TableLayout::leaves_op_blank(const TableCells& cells) const {
    return titles_[3] == "redop" && cells.size() > 3 && !starts_with_letter(cells[3]);
}

bool TableLayout::lacks_cells(const TableCells& cells) const {
    return cells.size() + (leaves_op_blank(cells) ? 1 : 0) < titles_.size();
}

std::vector<Row> TableLayout::rows_of(const TableCells& cells) const {
    if (lacks_cells(cells) || !starts_with_letter(cells[2])) return {};
    Row common;
    std::vector<Row> rows;
    int placements = 0;
    bool is_measured = true;
    std::optional<std::int64_t> finished;
    auto cell = cells.begin();
    for (const std::string& title : titles_) {
        if (&title == &titles_[3] && leaves_op_blank(cells)) continue;
        if (is_time_title(title)) {
            common.in_place = placements++ > 0;
            is_measured = *cell != no_value;
            if (is_measured) rows.push_back(common);
        }
        if (title == "timestamp") finished = read_log_time(cell[-1] + " " + *cell);
        if (is_measured && !read_column(title, *cell, rows.empty() ? common : rows.back())) return {};
        ++cell;
    }
    // One figure too many means that the others may stand under the wrong titles.
    if (cell != cells.end() && is_figure(*cell)) return {};
    for (Row& row : rows) row.unix_time_s = finished.value_or(0);
    return rows;
}

bool starts_a_row(const TableCells& cells) {
    return cells.size() >= 3 && to_number<std::uint64_t>(cells[0]) && to_number<std::uint64_t>(cells[1]) &&
           starts_with_letter(cells[2]);
}

bool continues_a_row(const TableCells& cells) { return !cells.empty() && std::ranges::all_of(cells, is_figure); }

std::pair<std::string_view, std::string_view> split_off_host(std::string_view text, const HostNames& hosts) {
    constexpr std::size_t longest_word = 300;
    const std::size_t word = text.find_last_of(Scanner::blanks) + 1;
    const auto split_at = [&](std::size_t at) { return std::pair(text.substr(0, at), text.substr(at)); };
    if (text.size() - word > longest_word || trim(text.substr(0, word)).empty()) return split_at(word);
    for (std::size_t at = word; at < text.size(); ++at) {
        if (hosts.contains(text.substr(at))) return split_at(at);
    }
    // Digits at the start of an unknown host's name look like part of the cell. Only a few cells have a clear end.
    for (const std::string_view shape : {"9e+99", "9e-99", "-1", "0", "N/A"}) {
        Scanner in(text.substr(word));
        if (in.take_shape(shape) && starts_with_letter(in.rest())) return split_at(word + shape.size());
    }
    return split_at(word);
}

}  // namespace rollcall
