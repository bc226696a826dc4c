#pragma once

#include <optional>
#include <string_view>

#include "core/records.hpp"
#include "importer/table_row.hpp"

// Lines that any process may print, at any place in a table.

namespace rollcall {

struct InterleavedLine {
    std::string_view before;  ///< what it was glued to
    std::string_view host;    ///< empty if it names none
    bool is_nccl_log = false;
    std::optional<Fact> version;
    std::optional<Finding> failure;
    bool is_trace = false;          ///< a failure that only repeats an earlier one
    std::optional<int> pid;         ///< which only a trace gives
    bool is_from_launcher = false;  ///< a failure that mpirun or srun reports, of whichever job
};

/// Finds in `text` a line of NCCL's log, a version, or a failure. `label` is the `NAME: ` that came before `text`.
std::optional<InterleavedLine> find_interleaved_line(std::string_view text, std::string_view label,
                                                     const HostNames& hosts);

}  // namespace rollcall
