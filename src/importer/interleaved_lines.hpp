#pragma once

#include <optional>
#include <string_view>

#include "core/records.hpp"
#include "importer/table_row.hpp"

// Lines that any process may print, even in the middle of a table's row.

namespace rollcall {

struct InterleavedLine {
    std::string_view before;  ///< the text that came before it on the same line
    std::string_view host;    ///< empty if it names none
    bool is_nccl_log = false;
    std::optional<Fact> version;
    std::optional<Finding> failure;
    bool is_trace = false;          ///< a failure that only repeats an earlier one
    std::optional<int> pid;         ///< only a trace has one
    bool is_from_launcher = false;  ///< a failure that mpirun or srun reports, which may be another job's
};

/// Finds in `text` a line of NCCL's log, a version, or a failure. `label` is the `NAME: ` that came before `text`.
std::optional<InterleavedLine> find_interleaved_line(std::string_view text, std::string_view label,
                                                     const HostNames& hosts);

}  // namespace rollcall
