#pragma once

#include <climits>

#include "measure/bench.hpp"

namespace rollcall {

struct Measurement {
    Row row;
    std::vector<Mismatch> mismatches;
};

/// Takes every thread of every process through the warming up, timing and verifying of a row.
class Meter {
public:
    /// Allocates the buffers, once, for sizes up to `largest_bytes`. Of `groups` only the lead makes use.
    Meter(Job& job, Crew& crew, Progress& progress, Backend& backend, const Plan& plan, std::vector<Group> groups,
          std::uint64_t largest_bytes, const MeterOptions& options);

    ~Meter();
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;

    /// Returns false when the library declined to.
    bool register_buffers();

    /// Every process calls it. Only the lead gets a result.
    std::optional<Measurement> measure(const Point& point, bool in_place);

private:
    void on_each_bench(const std::function<void(Bench&)>& step);
    void begin(std::string_view activity, int steps = 0, double step_s = 0, int most_queued = INT_MAX);
    void meet_before(std::string_view activity);
    void warm_up();
    void time();
    void check();
    void take_call_time();

    Job& job_;
    Crew& crew_;
    Progress& progress_;
    const Plan& plan_;
    std::vector<Group> groups_;
    MeterOptions options_;
    bool queues_work_;
    std::vector<Bench> benches_;

    // For the watchdog: the row in hand, and how long one call of it and its data are likely to take.
    std::string row_name_;
    std::uint64_t row_bytes_ = 1;
    double call_s_ = 0;
    double data_s_ = 0;
};

}  // namespace rollcall
