#pragma once

#include <string>
#include <vector>

#include "job_logs/job_files.hpp"
#include "job_logs/messages/evidence.hpp"

namespace rollcall::job_logs {

/// All that `rollcall logs` knows about one job.
struct JobReport {
    std::vector<JobFile> files;
    NcclLogSummary nccl;
    JobMessages messages;
    GatheredEvidence gathered;
    HangAnalysis analysis;
};

/// Reads files and folders, and warns about each file that cannot be read or shows nothing. Throws UsageError if a path
/// does not exist, or if no file is of any use. `steps` may be null.
JobReport analyse_job(const std::vector<std::string>& paths, JobSteps* steps);

/// Whether all files were read, and none but NCCL's log has anything to report.
bool shows_no_failure(const JobReport& report);

}  // namespace rollcall::job_logs
