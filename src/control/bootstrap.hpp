#pragma once

#include "control/control_plane.hpp"
#include "control/watchdog.hpp"
#include "ranks/launcher.hpp"

namespace rollcall {

struct Bootstrap {
    std::unique_ptr<ControlPlane> control;
    bool has_side_channel = false;
    bool is_standby = false;  ///< whether this process may have to report in place of process 0
    std::string warning;      ///< why there is no side channel, if there is none
};

/// Connects the job's processes, through MPI if it can and otherwise by TCP rendezvous. They never continue as separate
/// runs. Throws Failure. If a process is missing, this waits until the watchdog ends the job.
Bootstrap bootstrap(const Launch& launch, Watchdog& watchdog);

}  // namespace rollcall
