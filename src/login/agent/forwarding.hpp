#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/environment.hpp"

namespace rollcall {

struct ForwardingOptions {
    std::vector<std::string> profiles;  ///< files, of which a later one wins
    std::vector<std::string> unset;     ///< each from `checked_variable_glob`
};

/// What to do to the variables that a process inherits on its host: first drop, then set.
struct Forwarding {
    std::vector<std::string> unset;  ///< globs, safe unquoted in a shell's `case`
    Environment set;                 ///< the names are valid in a shell; the values may be any text

    bool operator==(const Forwarding&) const = default;
};

/// Whether a variable of the calling host goes to the others: NCCL's, its network libraries', and the library path.
/// A variable that describes one host or one launch, such as CUDA_VISIBLE_DEVICES, is not forwarded.
bool is_forwarded(std::string_view name);

/// Returns a pattern of names with `*`, `?` and `[...]`, or throws UsageError.
std::string checked_variable_glob(std::string_view glob);

bool is_unset(const Forwarding& forwarding, const std::string& name);

/// The forwarded variables of `here` that no glob matches, overridden by those of the profiles. Throws UsageError.
Forwarding plan_forwarding(const ForwardingOptions& options, const Environment& here);

/// The variables that a process starts with, given those that it would inherit.
Environment apply_forwarding(const Forwarding& forwarding, Environment inherited);

}  // namespace rollcall
