#pragma once

#include <functional>
#include <string_view>

namespace fake_gpu {

class Stream;

struct Grid {
    unsigned blocks;
    unsigned threads;  ///< of a block
};

/// A kernel's source, compiled for the CPU. It copies and checks the kernel's argument, and gives the stream's task.
using CpuKernel = std::function<void()> (*)(const void* argument, Grid grid, Stream& stream);

/// By qualified name, without parameters. Null if there is none.
CpuKernel find_cpu_kernel(std::string_view kernel);

}  // namespace fake_gpu
