#pragma once

#include "judge/faults.hpp"
#include "judge/run_hosts.hpp"

namespace rollcall {

/// Gives each fault the `rollcall run` command that repeats it, on its host and on a few healthy hosts like it.
void add_repeat_commands(const RunRecord& record, const RunHosts& hosts, std::vector<Fault>& faults);

}  // namespace rollcall
