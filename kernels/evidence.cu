#include "kernels/evidence.hpp"

namespace rollcall::kernels {

ROLLCALL_KERNEL void close_kernel(CloseArgs args) {
    if (close_check(args.closing, *args.evidence)) ++*args.failed_checks;
}

}  // namespace rollcall::kernels
