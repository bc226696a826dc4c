#pragma once

#include <span>

#include "core/records.hpp"

namespace rollcall {

/// Percentiles are by nearest rank, and `deviation` is the population standard deviation.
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

/// Ignores the first `skipped` samples. Every figure is 0 when no sample is left.
Statistics statistics_of(std::span<const double> samples, std::size_t skipped = 0);

/// For each iteration of a row, the time of the slowest among `count` ranks from `first`.
std::vector<double> slowest_by_iteration(const Row& row, std::size_t first, std::size_t count);
inline std::vector<double> slowest_by_iteration(const Row& row) {
    return slowest_by_iteration(row, 0, row.rank_times_us.size());
}

/// Health checks compare this with a link's speed, so staged rows, which include a copy, count only if all are staged.
double average_busbw(const std::vector<Row>& rows);

std::int64_t total_wrong(const std::vector<Row>& rows);

}  // namespace rollcall
