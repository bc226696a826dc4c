#pragma once

#include <cstddef>
#include <functional>

namespace rollcall::bench {

/// The peak number of bytes that `work` had allocated with `new` on this thread. The resident set size cannot show
/// this, because it misses allocations that reuse memory freed by earlier work.
std::size_t peak_bytes_of(const std::function<void()>& work);

}  // namespace rollcall::bench
