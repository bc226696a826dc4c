#pragma once

#include <cstdint>
#include <string_view>

namespace rollcall {

/// `none` is the op of a collective that only moves data. `mulsum` multiplies each rank's input by a scalar of that
/// rank's own, then sums.
enum class ReduceOp : std::uint8_t { none, sum, prod, max, min, avg, mulsum };

/// In the order that `-o all` runs them.
inline constexpr ReduceOp all_reduce_ops[] = {ReduceOp::sum, ReduceOp::prod, ReduceOp::max,
                                              ReduceOp::min, ReduceOp::avg,  ReduceOp::mulsum};

std::string_view name_of(ReduceOp op);

/// Takes an op's name in any letter case. Throws UsageError.
ReduceOp parse_reduce_op(std::string_view text);

}  // namespace rollcall
