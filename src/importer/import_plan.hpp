#pragma once

#include <functional>
#include <string>
#include <vector>

#include "importer/test_log.hpp"

namespace rollcall {

struct NamedLog {
    std::string name;
    TestLog log;
};

struct ImportPlan {
    std::vector<RunRecord> runs;  ///< to store
    std::size_t known = 0;        ///< the number of runs that are skipped as duplicates
    std::string description;      ///< lines for the user, on each log and run
};

/// Returns a predicate on a stored run's id, which is true if `plan_import` needs to see that run.
std::function<bool(const std::string&)> related_run_filter(const std::vector<NamedLog>& logs);

/// Leaves out the runs that are stored already, or that are only the start of another.
ImportPlan plan_import(std::vector<NamedLog> logs, const std::vector<RunRecord>& stored);

}  // namespace rollcall
