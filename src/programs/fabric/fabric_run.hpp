#pragma once

#include "programs/fabric/search/search.hpp"
#include "runner/program.hpp"

namespace rollcall {

struct FabricOptions {
    std::optional<std::uint64_t> bytes;
    search::SearchOptions search;
    std::filesystem::path topology;  ///< each is empty when not given
    std::filesystem::path bad_hosts;
    std::filesystem::path good_hosts;
};

std::unique_ptr<Test> make_fabric_run(RunContext& context);

/// A Program's `before_store`: rewrites the host files.
void wrap_up_fabric(const TestOptions& options, RunRecord& record, const std::vector<Finding>& last_findings);

}  // namespace rollcall
