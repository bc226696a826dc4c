#pragma once

#include "kernels/pattern.hpp"

// The test data in host memory.

namespace rollcall::kernels {

void fill(const Pattern& pattern, const Region& region, FillMode fill_mode);

/// Adds the region's wrong elements to `mismatch_count`, which calls the region's first element `first_index`.
void verify(const Pattern& pattern, const Region& region, std::uint64_t first_index, MismatchCount& mismatch_count);

/// The bits that belong `index` elements into a region that starts at `origin`.
std::uint64_t element_at(const Pattern& pattern, const Origin& origin, std::uint64_t index);

}  // namespace rollcall::kernels
