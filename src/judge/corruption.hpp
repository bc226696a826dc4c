#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A rank's wrong elements in one row, and the first of them.
struct Mismatch {
    std::int32_t rank = 0;
    std::uint64_t wrong = 0;
    std::uint64_t offset_bytes = 0;  ///< into the rank's output
    std::uint64_t expected_bits = 0;
    std::uint64_t actual_bits = 0;

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("wrong", self.wrong);
        visit("offset_bytes", self.offset_bytes);
        visit("expected_bits", self.expected_bits);
        visit("actual_bits", self.actual_bits);
    }
};

/// A CORRUPT finding for each different mismatch, which ends with `repeat_command`. Ranks that hold the same wrong
/// value share one finding that blames none of them.
std::vector<Finding> judge_mismatches(const Row& row, const std::vector<Mismatch>& mismatches,
                                      const std::vector<Rank>& ranks, std::string_view repeat_command);

}  // namespace rollcall
