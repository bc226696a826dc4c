#pragma once

#include "job/progress.hpp"
#include "measure/check.hpp"
#include "measure/plan.hpp"

namespace rollcall {

/// `-a`: whose time a row reports.
enum class Average { first_rank, mean, min, max };

struct MeterOptions {
    int warmups = 1;
    int iterations = 20;
    int checks = 1;
    Average average = Average::mean;
    std::uint64_t seed = 0;
};

struct Measurement {
    Row row;
    std::vector<Mismatch> mismatches;
};

/// Warms up, times and verifies calls, on buffers that it allocates once.
class Meter {
public:
    Meter(Job& job, Progress& progress, Backend& backend, const std::vector<Rank>& own_ranks,
          const BufferBytes& capacity, const MeterOptions& options);

    /// Every process calls it. Only the lead gets a result.
    std::optional<Measurement> measure(const Point& point, const Call& call);

private:
    void begin(std::string_view activity, int calls = 0, bool waits_for_each = false);
    void meet_before(std::string_view activity);
    void warm_up(Operation& operation);
    std::vector<double> time_us(Operation& operation, const Call& call);
    std::vector<Mismatch> check(Operation& operation, const Point& point, const Call& call);
    kernels::Pattern pattern_for(const Point& point, const Call& call, int check) const;

    Job& job_;
    Progress& progress_;
    Backend& backend_;
    BufferBytes capacity_;
    MeterOptions options_;
    std::vector<Seat> seats_;
    std::vector<Buffers> buffers_;

    // For the watchdog: the row in hand, and how long one call of it is likely to take.
    std::string row_name_;
    std::uint64_t row_bytes_ = 1;
    double call_s_ = 0;
};

/// A row from each rank's time for one call. It has not been checked.
Row make_row(const Call& call, std::vector<double> rank_times_us, Average average);

}  // namespace rollcall
