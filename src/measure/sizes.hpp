#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace rollcall {

/// What the user said about sizes.
struct SizeOptions {
    std::optional<std::uint64_t> min_bytes;
    std::optional<std::uint64_t> max_bytes;
    std::optional<std::uint64_t> step_bytes;
    std::optional<std::uint64_t> step_factor;
};

/// The same with the defaults filled in. Exactly one of the steps is 0.
struct SizeRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::uint64_t step_bytes = 0;
    std::uint64_t step_factor = 0;
    bool max_was_asked = false;  ///< else it may shrink to fit memory
    std::vector<std::uint64_t> sizes;
};

/// One bound alone moves the other where it must. Throws UsageError for a range that is empty or has no end.
SizeRange plan_sizes(const SizeOptions& options, std::uint64_t default_max_bytes);

}  // namespace rollcall
