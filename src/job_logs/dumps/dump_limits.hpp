#pragma once

#include <cstddef>
#include <stdexcept>

// docs/internals/dumps.md states these limits.

namespace rollcall::job_logs {

/// Counted after gzip is undone.
constexpr std::size_t largest_dump_bytes = std::size_t{256} << 20;
/// Numbers, strings, lists and dictionaries. An entry has about 55, and one more for each frame of its stack.
constexpr std::size_t most_dump_values = 16'000'000;
/// The same, if a list or dictionary that a pickle uses in several places is counted in full each time.
constexpr std::size_t most_expanded_dump_values = 128'000'000;
constexpr std::size_t deepest_dump_nesting = 32;
constexpr std::size_t most_dump_entries = 500'000;
constexpr std::size_t most_dump_groups = 65'536;
/// One more than the highest rank. A larger number in a file's name is a date or a job's number.
constexpr int most_dump_ranks = 1 << 20;
/// Summed over a dump's groups.
constexpr std::size_t most_dump_members = 16'000'000;
/// Of a group, a call or a type.
constexpr std::size_t longest_dump_name_bytes = 256;

/// Its text continues a sentence that begins with the file's name.
class BadDump : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse_past_limit(std::size_t limit, const char* unit);
[[noreturn]] void refuse_cut_off(std::size_t bytes);

}  // namespace rollcall::job_logs
