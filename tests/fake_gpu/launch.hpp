#pragma once

#include "fixtures.hpp"
#include "kernels/device.hpp"

namespace fake_gpu::testing {

using namespace rollcall::kernels;

template <class Args>
cudaError_t launch(void (*kernel)(Args), Args args, const Gpu& gpu, unsigned blocks = 2) {
    void* arguments[] = {&args};
    return cudaLaunchKernel(reinterpret_cast<void*>(kernel), blocks, threads_per_block, arguments, 0, gpu.stream);
}

constexpr Pattern pattern{.type = rollcall::DataType::int32, .op = rollcall::ReduceOp::sum, .ranks = 2, .seed = 7};

}  // namespace fake_gpu::testing
