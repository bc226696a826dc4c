#pragma once

#include "control/control_plane.hpp"
#include "control/watchdog.hpp"
#include "ranks/launcher.hpp"

namespace rollcall {

struct Bootstrap {
    std::unique_ptr<ControlPlane> control;
    bool has_side_channel = false;
    bool is_standby = false;  ///< whether this process may have to report in place of the lead
    std::string warning;      ///< in the lead: why there is no side channel
};

/// Brings the launcher's processes together: by MPI where it joins them, and otherwise by TCP rendezvous. It never
/// leaves them as lone runs. Throws Failure. While somebody is missing it waits, until the watchdog ends the process.
Bootstrap bootstrap(const Launch& launch, Watchdog& watchdog);

}  // namespace rollcall
