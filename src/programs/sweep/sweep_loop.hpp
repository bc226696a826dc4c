#pragma once

#include <map>

#include "measure/row_runner.hpp"
#include "runner/run_context.hpp"
#include "runner/transport_monitor.hpp"

namespace rollcall {

/// Measures and records each point of a plan, for a number of cycles or for a soak's duration. Every process takes the
/// same steps.
class SweepLoop {
public:
    /// `relaunch_argv` is the command that starts this job again, without the program's flags. Only process 0 needs it.
    /// `transport` is null in host memory.
    SweepLoop(RunContext& context, RowRunner& row_runner, TransportMonitor* transport, const Plan& plan,
              std::vector<std::string> relaunch_argv)
        : control_(context.control),
          row_runner_(row_runner),
          recorder_(context.recorder),
          transport_(transport),
          plan_(plan),
          options_(context.options),
          ranks_(context.ranks()),
          relaunch_argv_(std::move(relaunch_argv)) {}

    /// Returns false if `--require-transport` ended the run early.
    bool run(std::span<const std::uint64_t> sizes);

private:
    bool run_cycles(std::span<const std::uint64_t> sizes);
    /// Adds cycles while a group of hosts seems slow, so that noise does not make it SLOW.
    void remeasure_slow_groups(std::span<const std::uint64_t> sizes);
    bool run_soak(std::span<const std::uint64_t> sizes);
    /// Called before each point. Returns false if `--require-transport` is not met.
    bool review_transport(bool every_point_ran);
    /// Measures the point in each placement, and records the rows. Returns whether it added a finding.
    bool measure(const Point& point);
    std::vector<Finding> judge_wrong_data(const Measurement& measurement, const Point& point);

    ControlPlane& control_;
    RowRunner& row_runner_;
    Recorder& recorder_;
    TransportMonitor* transport_;
    const Plan& plan_;
    const TestOptions& options_;
    const std::vector<Rank>& ranks_;
    std::vector<std::string> relaunch_argv_;
    std::uint64_t points_begun_ = 0;
    bool had_every_point_run_ = false;
    bool has_reported_suspension_ = false;
    std::int64_t wrong_ = 0;
    std::map<int, int> findings_by_rank_;
};

}  // namespace rollcall
