#pragma once

#include "programs/fabric/step.hpp"

namespace rollcall::fabric {

/// Runs steps on the ranks of this process. Every call has a timeout, unless MPI itself blocks.
class StepExecutor {
public:
    virtual ~StepExecutor() = default;

    /// Runs all the steps at the same time, and returns a result for each.
    virtual std::vector<StepResult> perform(const std::vector<StepRequest>& steps) = 0;
    /// Releases the GPUs.
    virtual void close() = 0;
    /// Whether MPI has calls that will never finish, and so cannot be shut down.
    virtual bool has_pending_calls() const = 0;
};

/// An executor for GPUs, or for one rank in host memory. It calls `heartbeat` regularly while no timeout has expired.
std::unique_ptr<StepExecutor> make_step_executor(std::vector<TesterConfig> ranks, std::function<void()> heartbeat);

}  // namespace rollcall::fabric
