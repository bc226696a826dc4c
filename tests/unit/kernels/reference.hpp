#pragma once

#include <cstdint>

#include "core/data_type.hpp"
#include "core/reduce_op.hpp"

// Arithmetic on the element types, written from their definitions and sharing nothing with kernels/.

namespace rollcall::reference {

double to_double(DataType type, std::uint64_t bits);

/// The nearest value of the type, ties to even. `value` must not overflow it.
double rounded(DataType type, double value);

/// An element in the middle of a reduction.
struct Value {
    double real = 0;
    std::uint64_t whole = 0;

    bool operator==(const Value&) const = default;
};

Value value_of(DataType type, std::uint64_t bits);

/// One step of a reduction. Clears `exact` if the step had to round.
Value apply(DataType type, ReduceOp op, const Value& left, const Value& right, bool& exact);

/// An integer sum divided as NCCL's avg divides it.
Value divided(DataType type, const Value& sum, int ranks);

}  // namespace rollcall::reference
