#include "kernels/host_reduce.hpp"

#include <algorithm>
#include <functional>

#include "kernels/formats.hpp"

namespace rollcall::kernels {
namespace {

template <class Format>
void combine_with(const void* in, void* inout, std::uint64_t count, bool is_signed, auto operation) {
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;
    const auto* left = static_cast<const Bits*>(in);
    auto* right = static_cast<Bits*>(inout);
    const Word flip = is_signed ? Format::sign_bit : 0;
    for (std::uint64_t i = 0; i < count; ++i) {
        if constexpr (Format::is_float) {
            right[i] = Format::from_real(operation(Format::to_real(left[i]), Format::to_real(right[i])));
        } else {
            right[i] = Bits(operation(left[i] ^ flip, right[i] ^ flip) ^ flip);
        }
    }
}

template <class Format>
void multiply(const void* in, void* out, std::uint64_t count, double factor) {
    using Bits = typename Format::Bits;
    const auto* from = static_cast<const Bits*>(in);
    auto* to = static_cast<Bits*>(out);
    for (std::uint64_t i = 0; i < count; ++i) {
        if constexpr (Format::is_float) {
            to[i] = Format::from_real(Format::to_real(from[i]) * typename Format::Real(factor));
        } else {
            to[i] = Bits(from[i] * typename Format::Word(static_cast<int>(factor)));
        }
    }
}

}  // namespace

void combine(DataType type, ReduceOp op, const void* in, void* inout, std::uint64_t count) {
    // With its sign bit flipped, a signed integer compares as an unsigned one.
    const bool is_signed = is_signed_integer(type);
    with_format(type, [&]<class Format>(Format) {
        if (op == ReduceOp::max) {
            combine_with<Format>(in, inout, count, is_signed, [](auto a, auto b) { return std::max(a, b); });
        } else if (op == ReduceOp::min) {
            combine_with<Format>(in, inout, count, is_signed, [](auto a, auto b) { return std::min(a, b); });
        } else if (op == ReduceOp::prod) {
            combine_with<Format>(in, inout, count, false, std::multiplies{});
        } else {
            combine_with<Format>(in, inout, count, false, std::plus{});
        }
    });
}

void scale_for_mulsum(DataType type, int rank, const void* in, void* out, std::uint64_t count) {
    with_format(type,
                [&]<class Format>(Format) { multiply<Format>(in, out, count, mulsum_scalar(Format::is_float, rank)); });
}

void finish_average(DataType type, int ranks, void* sums, std::uint64_t count) {
    with_format(type, [&]<class Format>(Format) {
        if constexpr (Format::is_float) {
            multiply<Format>(sums, sums, count, make_pattern(type, ReduceOp::avg, ranks, 0).avg_factor);
        } else {
            auto* values = static_cast<typename Format::Bits*>(sums);
            const bool is_signed = is_signed_integer(type);
            for (std::uint64_t i = 0; i < count; ++i) values[i] = divide<Format>(values[i], ranks, is_signed);
        }
    });
}

}  // namespace rollcall::kernels
