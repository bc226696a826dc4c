#pragma once

#include <set>

#include "login/launch/job_run.hpp"
#include "login/matrix/cases.hpp"

// Chooses a case's hosts, and checks that its run used them.

namespace rollcall::matrix {

/// The tag that tells a case's later runs apart: the first host that was still waiting.
constexpr const char* from_host_tag = "from_host";

struct PlacedCase {
    Cluster cluster;
    TestJob job;
    int ranks = 0;                       ///< 0 when unknown
    std::string problem;                 ///< why it cannot be started; empty when it can
    bool has_first_host = true;          ///< of the whole matrix
    int groups = 1;                      ///< of equally many hosts, which run side by side
    std::vector<std::string> waiting;    ///< the hosts that the case needs further runs for
    std::vector<std::string> suspects;   ///< those that its earlier runs did not clear
    std::vector<std::string> new_hosts;  ///< those that this run is for, if it is one of a case's later runs
};

/// The next run of a case whose earlier runs have reached `so_far`. `survey` may be empty.
///
/// A collective runs on as many groups as fit, and once more for the hosts that are left over. A diagnostic that tests
/// each host runs on all of them. Any other runs on one group after another.
PlacedCase place_case(const Matrix& matrix, const Case& each, const Cluster& cluster, const Survey& survey,
                      const Coverage& so_far = {});

/// `name` is the first host of the whole matrix.
void mark_first_host(PlacedCase& placed, const std::string& name);

/// `--master-addr` is the address of the matrix's first host, so a run without that host does not get it.
LaunchSettings settings_for(const PlacedCase& placed, LaunchSettings settings);

/// On all hosts, each with all of its GPUs.
PlacedCase place_preflight(const Matrix& matrix, const Cluster& cluster);

/// A record for a case that was not started.
RunRecord unstarted_record(const PlacedCase& placed);

/// Changes PASS or SLOW to ERROR if the run's hosts, ranks, size, limit or workload differ from the plan.
void fail_unless_as_planned(RunRecord& record, const Case& each, const PlacedCase& placed);

/// The hosts that the findings name, by their names in the cluster.
std::set<std::string> faulty_hosts(const std::vector<Finding>& findings, const Cluster& cluster, const Survey& survey);

}  // namespace rollcall::matrix
