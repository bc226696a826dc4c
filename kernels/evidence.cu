#include "kernels/evidence.hpp"

namespace rollcall::kernels {

ROLLCALL_KERNEL void close_kernel(CloseArgs args) { close_check(args.closing, *args.evidence); }

}  // namespace rollcall::kernels
