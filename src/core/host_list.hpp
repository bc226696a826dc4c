#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

constexpr std::size_t max_listed_hosts = 1 << 18;

/// The names in a Slurm host list such as `node[01-03,7],login`, in the order of `scontrol show hostnames`. Throws
/// UsageError when it is malformed or names more than `max_listed_hosts`.
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace rollcall
