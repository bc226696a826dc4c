#include "core/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rollcall {

Statistics statistics_of(std::span<const double> samples, std::size_t skipped) {
    if (skipped >= samples.size()) return {};
    samples = samples.subspan(skipped);
    std::vector<double> sorted(samples.begin(), samples.end());
    std::ranges::sort(sorted);
    const auto count = static_cast<double>(sorted.size());
    const auto percentile = [&](std::size_t percent) { return sorted[(sorted.size() * percent - 1) / 100]; };
    const double mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / count;
    double squares = 0;
    for (const double sample : sorted) squares += (sample - mean) * (sample - mean);
    return {sorted.front(),
            sorted.back(),
            mean,
            sorted[sorted.size() / 2],
            percentile(95),
            percentile(99),
            std::sqrt(squares / count)};
}

std::vector<double> slowest_by_iteration(const Row& row, std::size_t first, std::size_t count) {
    std::vector<double> slowest(row.iterations());
    for (std::size_t rank = first; rank < std::min(first + count, row.rank_times_us.size()); ++rank) {
        for (std::size_t i = 0; i < slowest.size(); ++i) {
            slowest[i] = std::max(slowest[i], row.iteration_times_us[rank * slowest.size() + i]);
        }
    }
    return slowest;
}

double average_busbw(const std::vector<Row>& rows) {
    const bool all_staged = std::ranges::all_of(rows, &Row::staged);
    double sum = 0;
    double count = 0;
    for (const Row& row : rows) {
        if (row.staged && !all_staged) continue;
        const auto passes = static_cast<double>(std::max<std::int64_t>(row.summary.passes, 1));
        sum += passes * row.busbw;
        count += passes;
    }
    return sum / std::max(count, 1.0);
}

std::int64_t total_wrong(const std::vector<Row>& rows) {
    std::int64_t wrong = 0;
    for (const Row& row : rows) wrong += std::max<std::int64_t>(row.wrong, 0);
    return wrong;
}

}  // namespace rollcall
