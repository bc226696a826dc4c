#include "nccl/arithmetic.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace fake_gpu {
namespace {

/// Elements are stored as `Stored`, and sums and products are worked out in `Wide`.
template <class Stored>
struct Element {
    static constexpr bool integer = std::is_integral_v<Stored>;
    static constexpr bool fp8 = !integer && sizeof(Stored) == 1;
    // Unsigned, so that overflow wraps. A float has bits enough that rounding twice does a 16-bit type no harm.
    using Wide = std::conditional_t<integer, std::uint64_t, std::conditional_t<sizeof(Stored) == 8, double, float>>;

    static Wide widen(Stored value) { return static_cast<Wide>(value); }

    static Stored narrow(Wide value) {
        if constexpr (fp8) {
            return Stored(__half(value));  // NCCL computes fp8 in half precision
        } else {
            return static_cast<Stored>(value);
        }
    }

    static Stored add(Stored a, Stored b) { return narrow(widen(a) + widen(b)); }
    static Stored multiply(Stored a, Stored b) { return narrow(widen(a) * widen(b)); }

    static Stored larger(Stored a, Stored b) {
        if constexpr (integer) {
            return std::max(a, b);
        } else {
            return narrow(std::fmax(widen(a), widen(b)));
        }
    }

    static Stored smaller(Stored a, Stored b) {
        if constexpr (integer) {
            return std::min(a, b);
        } else {
            return narrow(std::fmin(widen(a), widen(b)));
        }
    }
};

template <class Stored>
std::span<Stored> as(std::span<std::byte> bytes) {
    return {reinterpret_cast<Stored*>(bytes.data()), bytes.size() / sizeof(Stored)};
}

template <class Body>
void with_elements(Type type, std::span<std::byte> bytes, const Body& body) {
    switch (type) {
        case Type::int8: return body(as<std::int8_t>(bytes));
        case Type::uint8: return body(as<std::uint8_t>(bytes));
        case Type::int32: return body(as<std::int32_t>(bytes));
        case Type::uint32: return body(as<std::uint32_t>(bytes));
        case Type::int64: return body(as<std::int64_t>(bytes));
        case Type::uint64: return body(as<std::uint64_t>(bytes));
        case Type::half: return body(as<__half>(bytes));
        case Type::float32: return body(as<float>(bytes));
        case Type::float64: return body(as<double>(bytes));
        case Type::bfloat16: return body(as<__nv_bfloat16>(bytes));
        case Type::f8e4m3: return body(as<__nv_fp8_e4m3>(bytes));
        case Type::f8e5m2: return body(as<__nv_fp8_e5m2>(bytes));
    }
}

template <auto step, class Stored>
void fold(std::span<Stored> partial, const std::byte* next) {
    const auto* others = reinterpret_cast<const Stored*>(next);
    for (std::size_t i = 0; i < partial.size(); ++i) partial[i] = step(partial[i], others[i]);
}

}  // namespace

void prepare(const Call& call, int ranks, std::span<std::byte> values) {
    with_elements(call.signature.type, values, [&]<class Stored>(std::span<Stored> elements) {
        using E = Element<Stored>;
        Stored factor{};
        if (call.signature.op == Op::mulsum) {
            std::memcpy(static_cast<void*>(&factor), call.scalar.data(), sizeof factor);
        } else if (call.signature.op == Op::avg && !E::integer) {
            factor = static_cast<Stored>(static_cast<typename E::Wide>(1.0 / ranks));
        } else {
            return;
        }
        for (auto& element : elements) element = E::multiply(element, factor);
    });
}

void combine(const Signature& signature, std::span<std::byte> partial, const std::byte* next) {
    with_elements(signature.type, partial, [&]<class Stored>(std::span<Stored> elements) {
        using E = Element<Stored>;
        switch (signature.op) {
            case Op::prod: return fold<E::multiply>(elements, next);
            case Op::max: return fold<E::larger>(elements, next);
            case Op::min: return fold<E::smaller>(elements, next);
            default: return fold<E::add>(elements, next);
        }
    });
}

void conclude(const Signature& signature, int ranks, std::span<std::byte> values) {
    if (signature.op != Op::avg) return;
    with_elements(signature.type, values, [&]<class Stored>(std::span<Stored> elements) {
        if constexpr (Element<Stored>::integer) {
            const std::conditional_t<std::is_signed_v<Stored>, std::int64_t, std::uint64_t> divisor = ranks;
            for (auto& element : elements) element = static_cast<Stored>(element / divisor);
        }
    });
}

}  // namespace fake_gpu
