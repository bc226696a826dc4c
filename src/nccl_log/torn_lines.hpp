#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nccl_log/nccl_line.hpp"

// Processes that share an output write it in blocks, so a line can be cut anywhere and joined to any part of another.
// The result may look like a whole line of a host or a process that does not exist. Only the whole log shows that it
// is not: a real process writes many lines, and a tear seldom happens twice in the same way.

namespace rollcall {

/// A name with no more lines than this may be the result of tears.
constexpr std::uint64_t most_torn_lines = 2;
/// A process that logs at INFO writes at least so many lines as it starts.
constexpr std::uint64_t fewest_lines_of_a_process = 5;

/// Counts the lines that name one host and pid.
struct WriterLines {
    std::string host;
    int pid = 0;
    std::uint64_t uncut = 0;  ///< those that no other line of NCCL's is joined to
    std::uint64_t uncut_info = 0;
    std::uint64_t at_start = 0;  ///< those with only a launcher's prefix or a time before the host
    bool has_warning = false;
    std::set<int> threads;

    void count(const NcclLine& line);
    void add(const WriterLines& more);
};

/// Returns, for each writer, the one that really wrote its lines: itself, another, or nothing if that cannot be told.
std::vector<std::optional<std::size_t>> real_writers(std::span<const WriterLines> writers);

}  // namespace rollcall
