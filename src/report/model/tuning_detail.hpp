#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/records.hpp"

// What `--tune` found, from the rows that it stored.

namespace rollcall::reports {

/// Neighbouring sizes that have the same default and the same recommendation.
struct GainRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::optional<std::string> by_default;   ///< `Ring/LL`; empty if it is not known
    std::optional<std::string> recommended;  ///< `Tree/LL`, or `Tree/LL on 8 channels`; empty if the default stays
    double least_gain_percent = 0;
    double most_gain_percent = 0;

    static void fields(auto& self, auto&& visit) {
        visit("min_bytes", self.min_bytes);
        visit("max_bytes", self.max_bytes);
        visit("default", self.by_default);
        visit("recommended", self.recommended);
        visit("least_gain_percent", self.least_gain_percent);
        visit("most_gain_percent", self.most_gain_percent);
    }
    bool operator==(const GainRange&) const = default;
};

struct TuningDetail {
    std::vector<GainRange> ranges;  ///< by size; none if the search gave no result
    std::vector<TuningRow> rows;    ///< by size

    static void fields(auto& self, auto&& visit) {
        visit("ranges", self.ranges);
        visit("rows", self.rows);
    }
};

/// Empty unless the run has rows of tuning.
std::optional<TuningDetail> tuning_detail_of(const RunRecord& record);

/// The candidate as it was requested: it names the channels only if their number was not left to NCCL.
std::string name_candidate(const TuningRow& row);

}  // namespace rollcall::reports
