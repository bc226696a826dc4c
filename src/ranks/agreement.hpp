#pragma once

#include "ranks/backend_choice.hpp"
#include "ranks/process_info.hpp"

namespace rollcall {

struct Agreement {
    std::vector<std::string> notes;
    std::vector<Finding> findings;
};

/// Finds the differences between processes that would make a collective hang or give misleading results. Each kind of
/// difference is one ERROR. NCCL's version and settings are compared only when `backend` is nccl.
Agreement check_agreement(const std::vector<ProcessInfo>& processes, BackendKind backend);

}  // namespace rollcall
