#pragma once

#include <optional>
#include <string>

#include "core/records.hpp"
#include "nccl_log/nccl_log.hpp"

namespace rollcall {

/// The value of `Row::wrong` for the old layout. Its `error` column is a numeric distance, and only the footer says
/// whether that was too large.
constexpr std::int64_t unjudged_error = -2;

/// What a log says of one run, before it is judged.
struct LoggedRun {
    RunRecord record;
    std::uint64_t first_line = 1;
    bool has_settings = false;
    std::int32_t ranks_per_process = 0;  ///< 0 when it is not known
    std::uint64_t reduced_max_bytes = 0;
    std::uint64_t damaged_rows = 0;
    /// the number of the first line that looks like one of its rows but could not be read
    std::uint64_t first_unread_row = 0;
    bool is_mixed = false;  ///< its lines are mixed with those of other jobs, with no labels
    bool has_footer = false;
    bool footer_failed = false;
    bool footer_counts_wrong = false;
    bool average_failed = false;
    std::optional<Verdict> verdict;  ///< only Rollcall prints one
    NcclLog nccl_log;
    std::vector<std::string> causes;  ///< lines of free text after its last row that may say why it ended

    /// Does nothing when the run has that fact already.
    void add_fact(const Fact& fact);

    std::int32_t rank_count() const { return record.ranks.empty() ? 0 : record.ranks.back().rank + 1; }

    /// The size after `size` in the sweep that was asked for, if there is one.
    std::optional<std::uint64_t> size_after(std::uint64_t size) const;

    /// A row may be smaller than its size in the sweep by less than this, as each rank's chunk is rounded down.
    std::uint64_t rounding_bytes() const { return std::uint64_t{16} * std::max(rank_count(), 1); }
};

/// Keys of the facts that describe the log rather than the cluster.
namespace import_key {
constexpr const char* source = "import.source";
constexpr const char* average_busbw = "import.avg_busbw";
constexpr const char* run_id = "import.run_id";
constexpr const char* continues = "import.continues";
constexpr const char* later_failure = "import.later_failure";
}  // namespace import_key

/// Limits the memory that a damaged log can make the reader use.
constexpr std::int32_t max_logged_ranks = 1 << 24;

/// `2.28.9` for 22809, and `2.7.8` for 2708.
std::string nccl_version_of(int code);

/// A table's `#wrong`, which is printed as a float.
std::int64_t wrong_count_of(double printed);

/// Rollcall's name for a type, if it knows the type.
std::optional<std::string> known_type_name(std::string_view printed);

}  // namespace rollcall
