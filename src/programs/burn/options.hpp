#pragma once

#include "programs/burn/judge/speed.hpp"
#include "programs/burn/schedule.hpp"

namespace rollcall::burn {

struct BurnOptions {
    double duration_s = 60;
    Phases phases;
    bool phases_were_named = false;
    std::vector<kernels::ProductType> types;  ///< from `--types`; empty for all that each GPU has
    std::optional<std::uint64_t> max_memory_bytes;
    double max_memory_percent = 0;  ///< 0 for none; it sets `max_memory_bytes` once the memory is known
    SpeedLimits limits;
    bool allows_slow_start = false;
};

/// The values of `--phases` that are set, in the order in which they run.
std::vector<std::string> names_of(const Phases& phases);
std::vector<std::string> names_of(const std::vector<kernels::ProductType>& types);

/// `--phases all` and `--types all` are the same as leaving the flag out.
bool means_all(const std::string& list);

/// These read the values of `--phases` and `--types`, and throw UsageError.
Phases parse_phases(const std::string& list);
std::vector<kernels::ProductType> parse_types(const std::string& list);

/// Reads `--max-memory`, which is a size or a percentage. Throws UsageError.
void set_max_memory(const std::string& text, BurnOptions& options);

/// Throws UsageError if one flag needs work that another leaves out.
void require_consistent(const BurnOptions& options);

}  // namespace rollcall::burn
