#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/records.hpp"

// Made-up nightly checks of hosts with 8 GPUs and 14 NICs. Each stage has as many rows of each table, and strings as
// long, as that test stores on the stand-ins' model of a DGX H100.

namespace rollcall::testing {

struct MadeUpCheck {
    RunRecord check;
    std::vector<RunRecord> stages;
};

/// Hosts count from 0. One in 256, and at least one, has a slow GPU, and the later stages leave it out. Host 3 has one
/// every night.
std::set<int> slow_hosts_in(int night, int hosts);

std::string made_up_host_name(int host);

/// `night` counts from 2026-01-01.
MadeUpCheck made_up_check(int night, int hosts);

/// The same with its stages condensed. It takes little time, since it does not make the rows that would be dropped.
MadeUpCheck made_up_condensed_check(int night, int hosts);

}  // namespace rollcall::testing
