#include "kernels/host_reduce.hpp"

#include "kernels/formats.hpp"
#include "kernels/host_path.hpp"

namespace rollcall::kernels {

void combine(DataType type, ReduceOp op, const void* in, void* inout, std::uint64_t count) {
    host_paths().front().combine(type, op, in, inout, count);
}

void scale_for_mulsum(DataType type, int rank, const void* in, void* out, std::uint64_t count) {
    host_paths().front().multiply(type, mulsum_scalar(is_float(type), rank), in, out, count);
}

void finish_average(DataType type, int ranks, void* sums, std::uint64_t count) {
    with_format(type, [&]<class Format>(Format) {
        if constexpr (Format::is_float) {
            const double factor = make_pattern(type, ReduceOp::avg, ranks, 0).avg_factor;
            host_paths().front().multiply(type, factor, sums, sums, count);
        } else {
            auto* values = static_cast<typename Format::Bits*>(sums);
            const bool is_signed = is_signed_integer(type);
            for (std::uint64_t i = 0; i < count; ++i) values[i] = divide<Format>(values[i], ranks, is_signed);
        }
    });
}

}  // namespace rollcall::kernels
