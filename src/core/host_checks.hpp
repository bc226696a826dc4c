#pragma once

#include <string_view>

// The keys of the facts that `preflight_test` stores, and that the reports read.

namespace rollcall {

/// The key prefix of the facts that list a host's hardware and software.
constexpr std::string_view inventory_prefix = "host.";
/// The key prefix of the checks' results. A value has the form `STATUS: text`.
constexpr std::string_view check_prefix = "check.";

}  // namespace rollcall
