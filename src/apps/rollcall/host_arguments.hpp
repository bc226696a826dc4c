#pragma once

#include "command.hpp"
#include "login/hosts/cluster.hpp"

namespace rollcall {

/// The flags that choose hosts. They write to `options`.
std::vector<Argument> host_arguments(HostOptions& options);

}  // namespace rollcall
