#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/environment.hpp"
#include "workload/workload_plan.hpp"
#include "yaml/yaml_tree.hpp"

namespace rollcall::matrix {

/// A workload file as it was when the matrix was read.
struct CaseWorkload {
    std::shared_ptr<const workload::Workload> content;  ///< null for a test of another kind
    std::string digest;                                 ///< its comments and its path do not count

    /// The plan that replay_test makes with these flags. Throws UsageError.
    workload::WorkloadPlan plan(int ranks, const std::vector<std::string>& flags) const;
};

/// Reads the file that `path` names, which may have variables and is relative to `folder`. Throws YamlError.
CaseWorkload read_case_workload(const YamlNode& path, const std::filesystem::path& folder, const Environment& known);

/// Eight hexadecimal digits.
std::string short_digest(const std::string& text);

}  // namespace rollcall::matrix
