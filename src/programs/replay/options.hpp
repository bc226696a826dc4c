#pragma once

#include <optional>
#include <string>

#include "workload/workload_plan.hpp"

namespace rollcall::replay {

struct ReplayOptions {
    static constexpr int default_steps = 10;

    std::string file;
    workload::WorkloadChanges changes;
    std::optional<int> steps;
    double duration_s = 0;  ///< 0 unless it replaces the number of steps
    bool uses_fresh_ids = false;
    bool has_load = false;
};

}  // namespace rollcall::replay
