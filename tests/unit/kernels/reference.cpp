#include "reference.hpp"

#include <algorithm>
#include <cmath>

namespace rollcall::reference {
namespace {

int fraction_bits(DataType type) {
    switch (type) {
        case DataType::f8e5m2: return 2;
        case DataType::f8e4m3: return 3;
        case DataType::bfloat16: return 7;
        case DataType::half: return 10;
        case DataType::float32: return 23;
        default: return 52;
    }
}

int width(DataType type) { return 8 * static_cast<int>(bytes_of(type)); }
int bias(DataType type) { return (1 << (width(type) - 2 - fraction_bits(type))) - 1; }
bool is_signed(DataType type) { return name_of(type).starts_with("int"); }

std::uint64_t wrapped(DataType type, std::uint64_t bits) { return bits << (64 - width(type)) >> (64 - width(type)); }
std::int64_t as_signed(DataType type, std::uint64_t bits) {
    return static_cast<std::int64_t>(bits << (64 - width(type))) >> (64 - width(type));
}

}  // namespace

double to_double(DataType type, std::uint64_t bits) {
    const std::uint64_t one = std::uint64_t{1} << fraction_bits(type);
    const std::uint64_t fraction = bits % one;
    const auto exponent = static_cast<int>(bits / one % (2 * bias(type) + 2));
    const double sign = bits >> (width(type) - 1) != 0 ? -1 : 1;
    if (exponent == 2 * bias(type) + 1) {
        if (type != DataType::f8e4m3) return fraction == 0 ? sign * INFINITY : NAN;
        if (fraction == one - 1) return NAN;
    }
    return sign * std::ldexp(static_cast<double>(exponent == 0 ? fraction : one + fraction),
                             std::max(exponent, 1) - bias(type) - fraction_bits(type));
}

double rounded(DataType type, double value) {
    if (value == 0) return value;
    const int step = std::max(std::ilogb(value), 1 - bias(type)) - fraction_bits(type);
    return std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
}

Value value_of(DataType type, std::uint64_t bits) {
    return is_float(type) ? Value{.real = to_double(type, bits)} : Value{.whole = bits};
}

Value apply(DataType type, ReduceOp op, const Value& left, const Value& right, bool& exact) {
    if (op == ReduceOp::max || op == ReduceOp::min) {
        const bool less = is_float(type)    ? left.real < right.real
                          : is_signed(type) ? as_signed(type, left.whole) < as_signed(type, right.whole)
                                            : left.whole < right.whole;
        return less == (op == ReduceOp::min) ? left : right;
    }
    const bool multiply = op == ReduceOp::prod;
    if (!is_float(type))
        return {.whole = wrapped(type, multiply ? left.whole * right.whole : left.whole + right.whole)};

    const long double a = left.real;
    const long double full = multiply ? a * right.real : a + right.real;
    const double result = rounded(type, static_cast<double>(full));
    exact = exact && result == full && std::abs(result) < std::ldexp(2.0L, bias(type));
    return {.real = result};
}

Value divided(DataType type, const Value& sum, int ranks) {
    return {.whole = wrapped(type, is_signed(type) ? as_signed(type, sum.whole) / ranks : sum.whole / ranks)};
}

}  // namespace rollcall::reference
