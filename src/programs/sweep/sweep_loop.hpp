#pragma once

#include <map>

#include "measure/row_runner.hpp"
#include "runner/recorder.hpp"
#include "runner/transport_monitor.hpp"

namespace rollcall {

/// Takes a plan's points through the meter and into the record: in cycles, or round and round for a soak's duration.
/// Every process takes the same steps.
class SweepLoop {
public:
    /// `relaunch` is the command that starts this job again, up to the program's flags. Only the lead needs it.
    /// `transport` is null in host memory.
    SweepLoop(ControlPlane& control, RowRunner& row_runner, Recorder& recorder, TransportMonitor* transport,
              const Plan& plan, const TestOptions& options, const std::vector<Rank>& ranks,
              std::vector<std::string> relaunch)
        : control_(control),
          row_runner_(row_runner),
          recorder_(recorder),
          transport_(transport),
          plan_(plan),
          options_(options),
          ranks_(ranks),
          relaunch_(std::move(relaunch)) {}

    /// Returns false if the transport ended it early.
    bool run(std::span<const std::uint64_t> sizes);

private:
    bool run_cycles(std::span<const std::uint64_t> sizes);
    bool run_soak(std::span<const std::uint64_t> sizes);
    /// Before each point. Returns whether to go on.
    bool check_transport(bool every_point_ran);
    /// Returns whether it added a finding.
    bool measure(const Point& point);
    std::vector<Finding> judge(const Measurement& measurement, const Point& point);

    ControlPlane& control_;
    RowRunner& row_runner_;
    Recorder& recorder_;
    TransportMonitor* transport_;
    const Plan& plan_;
    const TestOptions& options_;
    const std::vector<Rank>& ranks_;
    std::vector<std::string> relaunch_;
    std::uint64_t points_begun_ = 0;
    bool had_every_point_run_ = false;
    bool has_reported_suspension_ = false;
    std::int64_t wrong_ = 0;
    std::map<int, int> findings_by_rank_;
};

}  // namespace rollcall
