#pragma once

#include <string>
#include <vector>

#include "core/local_hostname.hpp"

namespace rollcall::net {

inline constexpr const char* loopback = "127.0.0.1";

using rollcall::local_hostname;

/// A host's addresses; none when it cannot be resolved.
std::vector<std::string> resolve(const std::string& host);

/// The addresses of this host's interfaces that are up, except loopback and link-local ones.
std::vector<std::string> own_ips();

bool is_loopback(const std::string& ip);

}  // namespace rollcall::net
