#pragma once

#include <set>

#include "measure/bench.hpp"

namespace rollcall {

struct Measurement {
    Row row;
    std::vector<Mismatch> mismatches;
    bool holds_suspension = false;  ///< in its time, since no attempt was free of one
};

/// Takes every thread of every process through the warming up, timing and verifying of a row.
class Meter {
public:
    /// Allocates the buffers, once: `capacity` for each rank. Of `groups` only the lead makes use.
    Meter(ControlPlane& control, ThreadTeam& team, Progress& progress, Backend& backend, const Plan& plan,
          std::vector<Group> groups, const BufferBytes& capacity, const MeterOptions& options);

    ~Meter();
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;

    /// Returns false when the library declined to.
    bool register_buffers();

    /// Every process calls it. Only the lead gets a result.
    std::optional<Measurement> measure(const Point& point, bool in_place);

private:
    void on_each_bench(const std::function<void(Bench&)>& step);
    void begin(std::string_view activity, double expected_s = 0);
    void begin_loop(std::string_view activity, std::int64_t iterations, std::int64_t queued, double iteration_s);
    void meet_before(std::string_view activity);
    void capture(std::int64_t calls);
    void fill_run_verify(std::int64_t first_call, const Batch& batch, const std::function<void()>& run);
    void time_and_keep(const Batch& batch, int launches, const std::function<void()>& time_batch);
    bool stops_after(const Batch& batch);
    void warm_up();
    void time();
    void time_batch(const Batch& batch, int first_launch, int launches);
    void check_and_time();
    void check();

    ControlPlane& control_;
    ThreadTeam& team_;
    Progress& progress_;
    const Plan& plan_;
    std::vector<Group> groups_;
    BufferBytes capacity_;
    MeterOptions options_;
    CallOrder order_;
    bool queues_work_;
    std::vector<Bench> benches_;

    struct RowState {
        std::string name;
        std::int64_t batch_calls = 0;  ///< the most
        std::set<std::int64_t> captured;
        std::int64_t calls_since_asking = 0;
        bool is_stopped = false;
        bool holds_suspension = false;
    };
    RowState row_;
    bool has_made_a_call_ = false;

    // For the watchdog: how long one call of the row in hand, and its data, are likely to take.
    std::uint64_t row_bytes_ = 1;
    double call_s_ = 0;
    double data_s_ = 0;
};

}  // namespace rollcall
