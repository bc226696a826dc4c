#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace rollcall {

/// The flags -b, -e, -i and -f.
struct SizeOptions {
    std::optional<std::uint64_t> min_bytes;
    std::optional<std::uint64_t> max_bytes;
    std::optional<std::uint64_t> step_bytes;
    std::optional<std::uint64_t> step_factor;
};

/// The sizes of a sweep, with the defaults filled in. Exactly one of the two steps is 0.
struct SizeRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::uint64_t step_bytes = 0;
    std::uint64_t step_factor = 0;
    bool max_was_asked = false;  ///< if false, the maximum may be lowered to fit the memory
    std::vector<std::uint64_t> sizes;
};

/// If only one bound is given and it lies beyond the other's default, the other is set to it. Throws UsageError for a
/// range that is empty or has no end.
SizeRange plan_sizes(const SizeOptions& options, std::uint64_t default_max_bytes);

}  // namespace rollcall
