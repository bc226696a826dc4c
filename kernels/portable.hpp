#pragma once

#include <cstdint>
#include <cstring>

// Marks what is compiled for both the host and the device.
#ifdef __CUDACC__
#define ROLLCALL_SHARED __host__ __device__ __forceinline__
#else
#define ROLLCALL_SHARED __attribute__((always_inline)) inline
#endif

namespace rollcall::kernels {

template <class To, class From>
ROLLCALL_SHARED To same_bits(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
ROLLCALL_SHARED T lesser(T a, T b) {
    return b < a ? b : a;
}

}  // namespace rollcall::kernels
