#pragma once

#include "ranks/backend_choice.hpp"
#include "ranks/process_info.hpp"

namespace rollcall {

struct Agreement {
    std::vector<std::string> notes;
    std::vector<Finding> findings;
};

/// Finds the differences between processes that would make a collective hang or mislead: an ERROR for each kind,
/// however many hosts and settings there are. NCCL's version and settings count only when `backend` is nccl.
Agreement check_agreement(const std::vector<ProcessInfo>& processes, BackendKind backend);

}  // namespace rollcall
