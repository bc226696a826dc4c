#pragma once

#include "login/launch/job_plan.hpp"
#include "system/pipe.hpp"

namespace rollcall {

struct SupervisionOptions {
    /// Takes each line that a launcher prints, and says whether that is a verdict, after which the job should end.
    std::function<bool(std::string_view line, bool is_error)> take_line;
    /// Once one launcher has failed or a verdict is out, the other launchers may run for this long.
    double grace_s = 0;
    /// Commands that ask the job's processes to end. A signal to srun would kill them before they could store the run.
    std::vector<Argv> stop;
    /// After a launcher has failed, the grace period starts after this delay, unless a verdict comes first.
    double failure_delay_s = 0;
    WallLimit limit;
};

struct LauncherExit {
    int exit_code = 0;      ///< of the first launcher to fail
    std::size_t first = 0;  ///< that launcher's index
    bool was_cut = false;   ///< the wall limit came before any verdict or failure
};

/// Runs the plan's launchers side by side until all have ended, or been ended. Throws Failure when one cannot start.
LauncherExit supervise(const JobPlan& plan, const SupervisionOptions& options, BlockedSignals& interrupts);

}  // namespace rollcall
