#pragma once

#include "kernels/formats.hpp"
#include "kernels/pattern.hpp"

#ifdef __F16C__
#include "kernels/through_half.hpp"
#endif

namespace rollcall::kernels {

/// The reductions of a HostPath. The compiler vectorises the plain loops.
template <std::size_t vector_bytes>
class ArithmeticLoops {
public:
    static void combine(DataType type, ReduceOp op, const void* in, void* inout, std::uint64_t count) {
        // With its sign bit flipped, a signed integer compares as an unsigned one.
        const bool is_signed = is_signed_integer(type);
        with_format(type, [&]<class Format>(Format) {
            if (op == ReduceOp::max) {
                combine_with<Format>(in, inout, count, is_signed, [](auto a, auto b) { return max_of(a, b); });
            } else if (op == ReduceOp::min) {
                combine_with<Format>(in, inout, count, is_signed, [](auto a, auto b) { return min_of(a, b); });
            } else if (op == ReduceOp::prod) {
                combine_with<Format>(in, inout, count, false, [](auto a, auto b) { return a * b; });
            } else {
                combine_with<Format>(in, inout, count, false, [](auto a, auto b) { return a + b; });
            }
        });
    }

    static void multiply(DataType type, double factor, const void* in, void* out, std::uint64_t count) {
        with_format(type, [&]<class Format>(Format) { multiply_as<Format>(factor, in, out, count); });
    }

private:
    /// Does as many elements as the processor's own conversions can, and returns how many that is.
    template <class Format, class Bits>
    static std::uint64_t by_hardware([[maybe_unused]] const Bits* left, [[maybe_unused]] const Bits* right,
                                     [[maybe_unused]] Bits* out, [[maybe_unused]] std::uint64_t count,
                                     [[maybe_unused]] auto operation) {
#ifdef __F16C__
        if constexpr (Format::is_float) {
            if constexpr (Format::exponent_bits <= Half::exponent_bits) {
                using Convert = ThroughHalf<Format>;
                const std::uint64_t whole = count - count % Convert::count;
                for (std::uint64_t i = 0; i < whole; i += Convert::count) {
                    Convert::store(out + i, operation(Convert::load(left + i), Convert::load(right + i)));
                }
                return whole;
            }
        }
#endif
        return 0;
    }

    template <class Format>
    static void combine_with(const void* in, void* inout, std::uint64_t count, bool is_signed, auto operation) {
        using Bits = typename Format::Bits;
        const auto* __restrict const left = static_cast<const Bits*>(in);
        auto* __restrict const right = static_cast<Bits*>(inout);
        const Bits flip = is_signed ? Bits{Format::sign_bit} : Bits{0};
        for (std::uint64_t i = by_hardware<Format>(left, right, right, count, operation); i < count; ++i) {
            if constexpr (Format::is_float) {
                right[i] = Format::from_real(operation(Format::to_real(left[i]), Format::to_real(right[i])));
            } else {
                right[i] = Bits(operation(Bits(left[i] ^ flip), Bits(right[i] ^ flip)) ^ flip);
            }
        }
    }

    template <class Format>
    static void multiply_as(double factor, const void* in, void* out, std::uint64_t count) {
        using Bits = typename Format::Bits;
        const auto* const from = static_cast<const Bits*>(in);
        auto* const to = static_cast<Bits*>(out);
        const auto scaled = [narrow = static_cast<float>(factor)](auto value, auto /*same*/) { return value * narrow; };
        for (std::uint64_t i = by_hardware<Format>(from, from, to, count, scaled); i < count; ++i) {
            if constexpr (Format::is_float) {
                to[i] = Format::from_real(Format::to_real(from[i]) * typename Format::Real(factor));
            } else {
                to[i] = Bits(from[i] * typename Format::Word(static_cast<int>(factor)));
            }
        }
    }
};

}  // namespace rollcall::kernels
