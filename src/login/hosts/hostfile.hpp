#pragma once

#include <istream>

#include "login/hosts/host_spec.hpp"

// All of these give each host once, in order, and perhaps none. They throw UsageError.

namespace rollcall {

/// What Open MPI's `^host` does. It asks for a host to be left out, so a list of hosts to leave out keeps it.
enum class Caret { drops_host, keeps_host };

/// What becomes of the slots on Grid Engine's own lines, which name a queue. They count CPUs, and not GPUs.
enum class CpuSlots { kept, dropped };

/// A list such as `node[01-04],admin@login:2`.
std::vector<HostSpec> parse_host_list(std::string_view list, Caret caret = Caret::drops_host);

/// A hostfile in the style of Open MPI, MPICH, DeepSpeed, PBS, LSF or Grid Engine, or a rankfile of Open MPI. `name` is
/// for messages.
std::vector<HostSpec> read_hostfile(std::istream& bytes, const std::string& name, Caret caret = Caret::drops_host,
                                    CpuSlots cpu_slots = CpuSlots::kept);
/// `-` is the standard input.
std::vector<HostSpec> read_hostfile(const std::string& path, Caret caret = Caret::drops_host,
                                    CpuSlots cpu_slots = CpuSlots::kept);

/// In Open MPI's style.
std::string format_hostfile(const std::vector<HostSpec>& hosts);

}  // namespace rollcall
