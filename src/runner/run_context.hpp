#pragma once

#include "control/control_plane.hpp"
#include "control/watchdog.hpp"
#include "runner/rank_map.hpp"
#include "runner/recorder.hpp"

namespace rollcall {

/// An assembled job, and who is in it: what a Body has to work with. Every process takes the same steps.
class RunContext {
public:
    RunContext(ControlPlane& assembled, Watchdog& watching, const Invocation& asked, Recorder& recording)
        : control(assembled),
          watchdog(watching),
          progress(watching.progress()),
          invocation(asked),
          recorder(recording),
          options(asked.options) {}

    /// Throws the same UsageError in every process.
    void check_arguments(Test& test);
    /// Deals the ranks, and opens no GPU. Throws the same UsageError in every process.
    void assign_ranks();

    /// Gives the others the lead's record, but for the rows, which they get one by one.
    void share_record();
    /// In the lead, the words that start this job again, up to and with the program.
    std::vector<std::string> relaunch() const;
    const std::vector<Rank>& ranks() const { return rank_map.assignment.ranks; }
    bool shares_a_gpu(const std::vector<Rank>& some) const;

    ControlPlane& control;
    Watchdog& watchdog;
    Progress& progress;
    const Invocation& invocation;
    Recorder& recorder;
    TestOptions options;  ///< the invocation's, with the lead's seed

    // Once the roll is taken.
    RankMap rank_map;
    std::vector<Rank> own_ranks;
    std::vector<ProcessInfo> processes;  ///< in the lead only
};

}  // namespace rollcall
