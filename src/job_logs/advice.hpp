#pragma once

#include <string>
#include <vector>

#include "job_logs/job_report.hpp"

namespace rollcall::job_logs {

/// What to tell the operator first, beside the culprits.
struct Advice {
    /// Where no rank is blamed: the error that best explains the failure, with who reported it. May be empty.
    std::string error;
    std::string likely_cause;             ///< where no rank is blamed; may be empty
    std::vector<std::string> hosts;       ///< to test; sorted, and all valid names for `--hosts`
    std::vector<int> ranks_without_host;  ///< the suspects that are not on `hosts`
};

Advice advise(const JobReport& report);

/// A line for a POSIX shell. Empty if there are no hosts.
std::string check_command_for(const std::vector<std::string>& hosts);

/// `rank 2 on node03`, `ranks 0-15 on node[01-02]`. The hosts are left out unless all are known.
std::string name_ranks_and_hosts(const std::vector<int>& ranks, const LogEvidence& evidence);

/// `GPU 0000:3b:00 on node03 (rank 19) reported Xid 79 (...)`.
std::string describe(const KernelGpuError& error);

}  // namespace rollcall::job_logs
