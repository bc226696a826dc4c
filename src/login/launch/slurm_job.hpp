#pragma once

#include <map>

#include "system/child.hpp"
#include "system/pipe.hpp"

namespace rollcall {

/// Runs salloc. The hosts are released when this object is destroyed or the process ends.
class SlurmAllocation {
public:
    /// `salloc` lacks only its command. Waits for the hosts. Throws Failure.
    explicit SlurmAllocation(Argv salloc);
    ~SlurmAllocation();
    SlurmAllocation(const SlurmAllocation&) = delete;
    SlurmAllocation& operator=(const SlurmAllocation&) = delete;

    const std::string& id() const { return id_; }

private:
    Pipe output_;
    std::optional<Child> salloc_;
    std::string id_;
};

/// The GPUs that a job has on each host that has any, from what `scontrol -d show job` prints.
std::map<std::string, int> read_job_gpus(const std::string& description);

/// Empty also when Slurm does not say.
std::map<std::string, int> query_job_gpus(const std::string& job, std::chrono::steady_clock::time_point deadline);

}  // namespace rollcall
