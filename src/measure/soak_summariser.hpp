#pragma once

#include <map>
#include <utility>

#include "core/records.hpp"

namespace rollcall {

/// Counts times in buckets half a percent wide, so that its size does not depend on how many there are.
class Histogram {
public:
    void add(double time_us);

    std::int64_t count() const { return count_; }
    double worst_us() const { return worst_us_; }
    /// Uses the nearest-rank method.
    double percentile_us(int percent) const;

private:
    std::map<int, std::int64_t> buckets_;
    std::int64_t count_ = 0;
    double best_us_ = 0;
    double worst_us_ = 0;
};

/// Combines the rows of each period of a soak into one row for each case: a size, type, op, root and placement.
class SoakSummariser {
public:
    void add(const Row& row);
    /// Whether the slowest rank of the row, or of one of its groups, is slower than in every row of the same case that
    /// was passed to this function before.
    bool is_slowest_yet(const Row& row, const std::vector<Rank>& ranks);

    /// A row for each case that ran since the last summary, in the order of the sweep.
    std::vector<Row> summarise();
    /// Returns the note for the first summary whose iteration times were bimodal, once. Otherwise it returns nothing.
    std::string take_bimodal_note() { return std::exchange(bimodal_note_, {}); }

private:
    struct CaseTotals {
        Row sum;  ///< its times are totals over `passes`
        std::int64_t passes = 0;
        Histogram iterations;
        double first_p50_us = 0;
    };

    std::map<std::string, std::size_t> index_of_;
    std::vector<CaseTotals> cases_;
    std::map<std::string, std::vector<double>> slowest_us_;
    std::int64_t summaries_ = 0;
    bool has_seen_two_modes_ = false;
    std::string bimodal_note_;
};

}  // namespace rollcall
