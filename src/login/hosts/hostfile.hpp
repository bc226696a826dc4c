#pragma once

#include <istream>

#include "login/hosts/host_spec.hpp"

// The readers return each host once, in order. The list may be empty. They throw UsageError.

namespace rollcall {

/// Open MPI's `^host` leaves a host out. In a list for `--exclude`, such a host must stay in the list.
enum class Caret { drops_host, keeps_host };

/// Whether to keep the slots on Grid Engine's lines (those that name a queue). These slots count CPUs, and not GPUs.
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
