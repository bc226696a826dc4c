#pragma once

#include "control/job.hpp"
#include "control/watchdog.hpp"
#include "ranks/launcher.hpp"

namespace rollcall {

struct Assembly {
    std::unique_ptr<Job> job;
    bool has_side_channel = false;
    bool is_heir = false;  ///< whether this process may have to report in place of the lead
    std::string warning;   ///< in the lead: why there is no side channel
};

/// Brings the launcher's processes together: by MPI where it joins them, and otherwise by TCP rendezvous. It never
/// leaves them as lone runs. Throws Failure. While somebody is missing it waits, until the watchdog ends the process.
Assembly assemble(const Launch& launch, Watchdog& watchdog);

}  // namespace rollcall
