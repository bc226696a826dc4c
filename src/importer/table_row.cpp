#include "importer/table_row.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"
#include "importer/log_time.hpp"
#include "importer/logged_run.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

constexpr std::string_view no_value = "N/A";
constexpr std::size_t choice_cells = 3;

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

void read_choice_column(std::string_view title, std::string_view cell, AlgorithmChoice& choice) {
    if (title == "algo") choice.algo = algorithm_name(cell);
    if (title == "proto") choice.proto = protocol_name(cell);
    if (title == "nchannels" || title == "#channels" || title == "channels")
        choice.channels = to_number<std::uint16_t>(cell).value_or(0);
}

/// Returns nothing if `cells`, which follow a row's figures, begin with one figure too many. The others may then stand
/// under the wrong titles.
std::optional<AlgorithmChoice> choice_after_figures(const TableCells& titles, std::span<const std::string> cells) {
    if (cells.empty()) return AlgorithmChoice{};
    if (titles.size() == cells.size() && (titles[0] != "algo" || !starred_number(cells[0]))) {
        AlgorithmChoice choice;
        for (std::size_t nth = 0; nth < cells.size(); ++nth) read_choice_column(titles[nth], cells[nth], choice);
        return choice.is_known() ? choice : AlgorithmChoice{};
    }
    // The table's header may be missing, and other text may follow the row.
    if (auto choice = choice_in_cells(cells.first(std::min(cells.size(), choice_cells)));
        choice && (choice->is_known() || cells.size() == choice_cells))
        return choice;
    return is_figure(cells[0]) ? std::nullopt : std::optional(AlgorithmChoice{});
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
    read_choice_column(title, cell, row.choice);
    return true;
}

bool is_time_title(std::string_view title) { return title == "time" || title == "cputime"; }

bool is_last_figure_title(std::string_view title) {
    return title == "busbw" || title == "#wrong" || title == "error" || title == "timestamp" || title.starts_with("i_");
}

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
    const auto after_figures = std::find_if(titles.rbegin(), titles.rend(), is_last_figure_title).base();
    // A table that repeats the choice for each placement has ordinary columns.
    if (std::ranges::count(titles, "algo") == 1 && std::ranges::find(titles, "algo") >= after_figures &&
        std::none_of(after_figures, titles.end(), is_time_title) && after_figures - titles.begin() > 3) {
        layout.choice_titles_.assign(after_figures, titles.end());
        titles.erase(after_figures, titles.end());
    }
    return layout;
}

bool TableLayout::has(std::string_view title) const {
    return std::ranges::count(titles_, title) + std::ranges::count(choice_titles_, title) > 0;
}

// Old versions leave the op blank for a collective that reduces nothing.
bool TableLayout::leaves_op_blank(const TableCells& cells) const {
    return titles_[3] == "redop" && cells.size() > 3 && !starts_with_letter(cells[3]);
}

bool TableLayout::lacks_cells(const TableCells& cells) const {
    return cells.size() + (leaves_op_blank(cells) ? 1 : 0) < titles_.size();
}

bool TableLayout::continues_a_row(const TableCells& cells) const {
    constexpr std::ptrdiff_t figures_of_a_placement = 4;
    const auto rest = std::ranges::find_if_not(cells, is_figure);
    if (rest == cells.end()) return !cells.empty();
    return has("algo") && rest - cells.begin() >= figures_of_a_placement;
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
    const auto choice = choice_after_figures(choice_titles_, {cell, cells.end()});
    if (!choice) return {};
    const auto own_columns = std::ranges::count(titles_, "algo");
    for (Row& row : rows) {
        row.unix_time_s = finished.value_or(0);
        if (own_columns < placements) row.choice = own_columns == 0 ? *choice : rows.back().choice;
    }
    return rows;
}

bool starts_a_row(const TableCells& cells) {
    return cells.size() >= 3 && to_number<std::uint64_t>(cells[0]) && to_number<std::uint64_t>(cells[1]) &&
           starts_with_letter(cells[2]);
}

std::optional<AlgorithmChoice> choice_in_cells(std::span<const std::string> cells) {
    if (cells.size() != choice_cells) return std::nullopt;
    if (std::ranges::count(cells, no_value) == std::ssize(cells)) return AlgorithmChoice{};
    const auto channels = to_number<std::uint16_t>(cells[2]);
    AlgorithmChoice choice = make_choice(cells[0], cells[1], channels.value_or(0));
    const bool has_protocol = choice.proto == "LL" || choice.proto == "LL128" || choice.proto == "Simple";
    if (!has_protocol || !starts_with_letter(choice.algo) || !(channels || cells[2] == no_value)) return std::nullopt;
    return choice;
}

void separate_algorithm(TableCells& cells) {
    constexpr std::size_t column_width = 8;
    if (cells.size() < choice_cells) return;
    const auto joined = cells.end() - choice_cells;
    const std::size_t at =
        joined->starts_with(no_value) ? no_value.size() : joined->find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (at == std::string::npos || joined->size() - at < column_width || !is_figure(joined->substr(0, at))) return;
    std::string name = joined->substr(at);
    joined->resize(at);
    cells.insert(joined + 1, std::move(name));
}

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
