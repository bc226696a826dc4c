#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

using TableCells = std::vector<std::string>;
using HostNames = std::set<std::string, std::less<>>;

TableCells cells_in(std::string_view text);

/// A table's columns, which differ between versions and with flags.
class TableLayout {
public:
    /// The layout of nccl-tests 2.13 and later, with no flags.
    TableLayout();

    /// From `size count type ...`.
    static std::optional<TableLayout> titled(std::string_view text);

    bool has(std::string_view title) const;

    /// Whether `cells` are too few for a row. The columns of NCCL's choice at a row's end are not needed.
    bool lacks_cells(const TableCells& cells) const;

    /// Whether `cells` may be a later piece of a row, after its type and op.
    bool continues_a_row(const TableCells& cells) const;

    /// Returns a row for each placement that was measured, or none if the cells are not a row.
    std::vector<Row> rows_of(const TableCells& cells) const;

private:
    bool leaves_op_blank(const TableCells& cells) const;

    TableCells titles_;
    TableCells choice_titles_;  ///< those after the last figure, if `algo` is among them; not in `titles_`
};

bool starts_a_row(const TableCells& cells);

/// The choice in exactly three cells such as `RING SIMPLE 32` or `N/A N/A N/A`.
std::optional<AlgorithmChoice> choice_in_cells(std::span<const std::string> cells);

/// rccl-tests leaves no space between the last figure and a long name, as in `0NVLS_TREE SIMPLE 16`.
void separate_algorithm(TableCells& cells);

/// nccl-tests prints a row in three pieces, and other output lands between them with no space: `-1node01:7:7 [0] NCCL`.
/// This splits `text`, which ends in a host's name, into what came before and that name.
std::pair<std::string_view, std::string_view> split_off_host(std::string_view text, const HostNames& hosts);

}  // namespace rollcall
