#include "kernels/host_loops.hpp"

namespace rollcall::kernels {

bool run_with_avx512(const Pattern& pattern, const HostPass& pass) { return DataLoops<64>::run(pattern, pass); }

}  // namespace rollcall::kernels
