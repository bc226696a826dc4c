#include <atomic>

#include "kernels/evidence.hpp"

namespace rollcall::kernels {

ROLLCALL_KERNEL void finish_kernel(FinishArgs args) {
    if (!finish_verify(args.verification, *args.evidence)) return;
    // The host may read it at any time. Nothing else writes it, which spares an atomic addition across PCIe.
    const std::uint32_t failed = *args.failed_verifications + 1;
#ifdef __CUDA_ARCH__
    *static_cast<volatile std::uint32_t*>(args.failed_verifications) = failed;
#else
    std::atomic_ref(*args.failed_verifications).store(failed);
#endif
}

}  // namespace rollcall::kernels
