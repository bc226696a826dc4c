#include "cuda/cpu_kernels.hpp"

#include <algorithm>
#include <cstdint>

#include "cuda/clock.hpp"
#include "cuda/errors.hpp"
#include "cuda/memory.hpp"
#include "cuda/traffic.hpp"
#include "kernels/host.hpp"

// What nvcc would provide. A launch runs one thread at a time, so its atomics need no lock.
namespace rollcall::kernels {
namespace {

struct Index {
    unsigned x;
};

thread_local Index gridDim, blockDim, blockIdx, threadIdx;

void atomicAdd(unsigned long long* total, unsigned long long value) { *total += value; }
void atomicMin(unsigned long long* least, unsigned long long value) { *least = std::min(*least, value); }
void atomicMax(unsigned long long* most, unsigned long long value) { *most = std::max(*most, value); }

}  // namespace
}  // namespace rollcall::kernels

#include "kernels/device.cu"
#include "kernels/evidence.cu"
#include "kernels/product.cu"

namespace fake_gpu {
namespace {

using namespace rollcall::kernels;

void* resolve(const void* pointer, std::size_t count, std::size_t element_bytes, std::size_t alignment, Stream& stream,
              const char* role) {
    require(count <= SIZE_MAX / element_bytes, cudaErrorInvalidValue, "{} is out of range: {} elements", role, count);
    require(reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0, cudaErrorInvalidValue, "{} is not aligned",
            role);
    return device_bytes(pointer, count * element_bytes, stream, role).data();
}

void resolve(Region& region, const Pattern& pattern, Stream& stream) {
    with_format(pattern.type, [&](auto format) {
        constexpr std::size_t bytes = decltype(format)::width / 8;
        region.data = resolve(region.data, region.count, bytes, bytes, stream, "the kernel's region");
    });
}

void resolve(FillArgs& args, Stream& stream) { resolve(args.region, args.pattern, stream); }

void resolve(VerifyArgs& args, Stream& stream) {
    resolve(args.region, args.pattern, stream);
    args.mismatch_count = static_cast<MismatchCount*>(
        resolve(args.mismatch_count, 1, sizeof(MismatchCount), alignof(MismatchCount), stream, "the tally"));
}

void require_pinned(const std::uint32_t* count, Stream& stream) {
    require(pinned_behind(count, sizeof *count, stream, "the count") != nullptr, cudaErrorInvalidValue,
            "the count is not in pinned memory");
}

void resolve(ProductArgs& args, Stream& stream) {
    require_pinned(args.failed_verifications, stream);
    ProductStep& step = args.step;
    const ProductData& data = step.data;
    const std::size_t output_bytes = output_bytes_of(data.type);
    const auto resolve_array = [&]<class Element>(Element*& array, std::size_t count, const char* role) {
        array = static_cast<Element*>(resolve(array, count, sizeof(Element), alignof(Element), stream, role));
    };
    step.inputs =
        resolve(step.inputs, std::size_t{data.lines()} * data.k, input_bytes_of(data.type), 8, stream, "A or B");
    step.output = resolve(step.output, std::size_t{data.m} * data.n, output_bytes, output_bytes, stream, "C");
    resolve_array(step.term_sums, std::size_t{2} * data.k, "the terms' sums");
    resolve_array(step.fixed_sums, data.lines(), "the fixed sums");
    resolve_array(step.sums, data.lines(), "the sums");
    resolve_array(step.evidence, 1, "the evidence");
}

void resolve(FinishArgs& args, Stream& stream) {
    require_pinned(args.failed_verifications, stream);
    FinishedVerification& verification = args.verification;
    const std::size_t bytes = verification.element_bytes;
    verification.output = resolve(verification.output, verification.output_count, bytes, bytes, stream, "the output");
    verification.input = resolve(verification.input, verification.input_count, bytes, bytes, stream, "the input");
    args.evidence =
        static_cast<Evidence*>(resolve(args.evidence, 1, sizeof(Evidence), alignof(Evidence), stream, "the evidence"));
}

template <class Args, void (*kernel)(Args)>
std::function<void()> cpu_kernel(const void* argument, Grid grid, Stream& stream) {
    Args args = *static_cast<const Args*>(argument);
    resolve(args, stream);
    return [args, grid] {
        gridDim.x = grid.blocks;
        blockDim.x = grid.threads;
        for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
            for (threadIdx.x = 0; threadIdx.x < grid.threads; ++threadIdx.x) kernel(args);
        }
    };
}

void run_on_host(FillArgs args) { fill(args.pattern, args.region, args.fill_mode); }
void run_on_host(VerifyArgs args) { verify(args.pattern, args.region, args.first_index, *args.mismatch_count); }

/// The host's vector loops give the same bits many times faster, which lets a whole cluster run at its default sizes.
constexpr std::size_t least_bytes_for_host_loops = 1 << 20;

template <class Args, void (*kernel)(Args), Access access>
std::function<void()> memory_kernel(const void* argument, Grid grid, Stream& stream) {
    const Args& args = *static_cast<const Args*>(argument);
    const std::size_t bytes = args.region.count * element_bytes_of(args.pattern.type);
    Task task = virtual_clock() && bytes >= least_bytes_for_host_loops
                    ? cpu_kernel<Args, run_on_host>(argument, {1, 1}, stream)
                    : cpu_kernel<Args, kernel>(argument, grid, stream);
    return as_memory_pass(std::move(task), stream, access,
                          device_bytes(args.region.data, bytes, stream, "the kernel's region"));
}

}  // namespace

CpuKernel find_cpu_kernel(std::string_view kernel) {
    if (kernel == "rollcall::kernels::fill_kernel") return memory_kernel<FillArgs, fill_kernel, Access::write>;
    if (kernel == "rollcall::kernels::verify_kernel") return memory_kernel<VerifyArgs, verify_kernel, Access::read>;
    if (kernel == "rollcall::kernels::finish_kernel") return cpu_kernel<FinishArgs, finish_kernel>;
    if (kernel == "rollcall::kernels::product_kernel") return cpu_kernel<ProductArgs, product_kernel>;
    return nullptr;
}

}  // namespace fake_gpu
