#pragma once

#include "measure/checked_loop.hpp"

namespace rollcall {

/// One thread's share of measuring a row: its lane's buffers, and the steps, in the order that they are taken.
class Bench {
public:
    Bench(Lane& lane, const Pace& pace, const Plan& plan, const BufferBytes& capacity, const MeterOptions& options);

    Lane& lane() { return lane_; }

    void prepare(const Point& point, bool in_place);
    void warm_up(int iterations);
    void capture_loop();
    void time();
    double slowest_us() const;
    void capture_check();
    /// With `--check-every`, this does the timing too.
    void check();
    /// A sample for each rank.
    std::vector<Sample> finish();

private:
    Lane& lane_;
    Pace pace_;
    const Plan& plan_;
    BufferBytes capacity_;
    MeterOptions options_;
    std::vector<Buffers> allocations_;

    // For the row in hand.
    std::vector<Check> checks_;
    std::vector<Buffers> buffers_;
    std::unique_ptr<Operation> operation_;
    std::unique_ptr<Operation> unstaged_;  ///< to be timed instead, where the plan leaves the copy out
    std::unique_ptr<TimedLoop> loop_;
    std::unique_ptr<Graph> graph_;
    std::vector<Sample> samples_;
};

}  // namespace rollcall
