#pragma once

#include "control/job.hpp"
#include "control/watchdog.hpp"
#include "runner/recorder.hpp"
#include "runner/roster.hpp"

namespace rollcall {

/// An assembled job, and who is in it: what a Body has to work with. Every process takes the same steps.
class RunContext {
public:
    RunContext(Job& assembled, Watchdog& watching, const Invocation& asked, Recorder& recording)
        : job(assembled),
          watchdog(watching),
          progress(watching.progress()),
          invocation(asked),
          recorder(recording),
          options(asked.options) {}

    /// Throws the same UsageError in every process.
    void accept_arguments(Body& body);
    /// Deals the ranks, and opens no GPU. Throws the same UsageError in every process.
    void take_roll();

    /// Gives the others the lead's record, but for the rows, which they get one by one.
    void share_record();
    /// In the lead, the words that start this job again, up to and with the program.
    std::vector<std::string> relaunch() const;
    const std::vector<Rank>& ranks() const { return roster.deal.ranks; }
    bool shares_a_gpu(const std::vector<Rank>& some) const;

    Job& job;
    Watchdog& watchdog;
    Progress& progress;
    const Invocation& invocation;
    Recorder& recorder;
    TestOptions options;  ///< the invocation's, with the lead's seed

    // Once the roll is taken.
    Roster roster;
    std::vector<Rank> own_ranks;
    std::vector<Task> tasks;  ///< in the lead only
};

}  // namespace rollcall
