#pragma once

#include <set>

#include "login/launch/job_run.hpp"
#include "login/matrix/cases.hpp"

// Putting a case on hosts, and holding its run to that.

namespace rollcall::matrix {

struct PlacedCase {
    Cluster cluster;
    TestJob job;
    int ranks = 0;        ///< 0 when that cannot be told
    std::string problem;  ///< why it cannot be started; empty when it can
};

/// On the first hosts of `cluster`. `survey` may be empty.
PlacedCase place_case(const Matrix& matrix, const Case& each, const Cluster& cluster, const Survey& survey);

/// On all hosts, each with all of its GPUs.
PlacedCase place_preflight(const Matrix& matrix, const Cluster& cluster);

/// A record for a case that was not started.
RunRecord unstarted_record(const PlacedCase& placed);

/// Makes an ERROR of a run that claims to have finished, but is not what was asked.
void fail_unless_as_planned(RunRecord& record, const Case& each, const PlacedCase& placed);

/// The hosts that findings name, as the cluster has them. One that names no host adds none.
std::set<std::string> faulty_hosts(const std::vector<Finding>& findings, const Cluster& cluster, const Survey& survey);

/// A sentence on the hosts that no case reaches, or "".
std::string idle_hosts_warning(const Matrix& matrix, const Cluster& cluster);

}  // namespace rollcall::matrix
