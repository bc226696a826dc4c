#pragma once

#include <span>

#include "core/records.hpp"

namespace rollcall {

/// Percentiles are by nearest rank, and the deviation is that of the samples themselves.
struct Statistics {
    double min = 0;
    double max = 0;
    double mean = 0;
    double p50 = 0;  ///< the upper of two middle samples
    double p95 = 0;
    double p99 = 0;
    double deviation = 0;

    double variation_percent() const { return mean > 0 ? 100 * deviation / mean : 0; }
};

/// Of all but the first `skipped` samples. All zero when that leaves none.
Statistics statistics_of(std::span<const double> samples, std::size_t skipped = 0);

/// For each iteration of a row, the time of the slowest among `count` ranks from `first`.
std::vector<double> slowest_by_iteration(const Row& row, std::size_t first, std::size_t count);
inline std::vector<double> slowest_by_iteration(const Row& row) {
    return slowest_by_iteration(row, 0, row.rank_times_us.size());
}

/// The figure that health checks hold against a link's, so a time that includes a copy stays out of it where it can.
double average_busbw(const std::vector<Row>& rows);

std::int64_t total_wrong(const std::vector<Row>& rows);

}  // namespace rollcall
