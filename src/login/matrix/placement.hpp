#pragma once

#include <set>

#include "login/launch/job_run.hpp"
#include "login/matrix/cases.hpp"

// Chooses a case's hosts, and checks that its run used them.

namespace rollcall::matrix {

struct PlacedCase {
    Cluster cluster;
    TestJob job;
    int ranks = 0;        ///< 0 when unknown
    std::string problem;  ///< why it cannot be started; empty when it can
};

/// On the first hosts of `cluster`. `survey` may be empty.
PlacedCase place_case(const Matrix& matrix, const Case& each, const Cluster& cluster, const Survey& survey);

/// On all hosts, each with all of its GPUs.
PlacedCase place_preflight(const Matrix& matrix, const Cluster& cluster);

/// A record for a case that was not started.
RunRecord unstarted_record(const PlacedCase& placed);

/// Changes PASS or SLOW to ERROR if the run's hosts, ranks, size or limit differ from the plan.
void fail_unless_as_planned(RunRecord& record, const Case& each, const PlacedCase& placed);

/// The hosts that the findings name, by their names in the cluster.
std::set<std::string> faulty_hosts(const std::vector<Finding>& findings, const Cluster& cluster, const Survey& survey);

/// A warning about the hosts that no case uses, or "".
std::string idle_hosts_warning(const Matrix& matrix, const Cluster& cluster);

}  // namespace rollcall::matrix
