#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "importer/logged_run.hpp"
#include "importer/table_row.hpp"

namespace rollcall {

/// The parts of a run's text, in the order that they are printed.
enum class TablePart { none, version, program, settings, ranks, titles, rows, footer, average, conclusion };

struct OpenRun : LoggedRun {
    TablePart reached = TablePart::none;
    TableLayout layout;
    std::optional<std::uint64_t> next_size;  ///< none before the first row, and after the last of a sweep
    std::uint64_t first_stray_row = 0;       ///< the number of a row after its titles that another stream took
    std::size_t rows_of_last_line = 0;
    bool has_failed = false;
    bool has_successor = false;            ///< a later run began in its stream
    std::optional<Finding> later_failure;  ///< the first after its footer

    bool expects(const Row& row) const;
    void add_line(const std::vector<Row>& rows);
    /// For a choice that other output parted from its row. Returns whether the last row awaited one.
    bool add_choice(const AlgorithmChoice& choice);
};

/// The runs that one stream of a log has begun. A line normally belongs to the newest run. Jobs may have printed at the
/// same time, so a line that does not fit the newest run goes to an older run that expects it.
class RunStream {
public:
    using Test = std::function<bool(const OpenRun&)>;

    void add(OpenRun& run);

    /// Null if there is none.
    OpenRun* newest() const { return runs_.empty() ? nullptr : runs_.back(); }
    OpenRun* newest(const Test& test) const;

    /// Like `newest`, for a line that the caller then adds to the run. If that is an older run, it and all later runs
    /// are marked as mixed.
    OpenRun* claim(const Test& test);

    /// The pieces of a row so far, and the lines that they came from.
    TableCells pending;
    std::uint64_t pending_lines = 0;
    std::uint64_t pending_since = 0;

private:
    std::deque<OpenRun*> runs_;
};

}  // namespace rollcall
