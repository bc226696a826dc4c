#pragma once

#include "core/records.hpp"

namespace rollcall {

/// The key of the fact that gives a host's name in the host list of `rollcall`.
constexpr const char* listed_name_key = "launch.host";
/// The key of the fact that gives a host's name in Slurm, if that differs.
constexpr const char* slurm_node_key = "slurm_node";

inline bool is_node_name(const Fact& fact) { return fact.key == listed_name_key || fact.key == slurm_node_key; }

}  // namespace rollcall
