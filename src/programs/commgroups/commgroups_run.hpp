#pragma once

#include "layout/parallel_layout.hpp"
#include "runner/program.hpp"

namespace rollcall {

struct CommgroupsOptions {
    ParallelLayout layout{{{"dp", Dimension::automatic}}};
    std::uint64_t bytes = 0;
    bool uses_fresh_ids = false;
    std::optional<bool> connects_lazily;  ///< if unset, NCCL chooses
    std::optional<int> expect_communicators;
};

/// Creates the layout's communicators, and verifies and times them: each alone, then all at once.
std::unique_ptr<Test> make_commgroups_run(RunContext& context);

}  // namespace rollcall
