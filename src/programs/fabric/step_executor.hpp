#pragma once

#include "programs/fabric/step.hpp"

namespace rollcall::fabric {

/// A process's ranks, as the ends of experiments. No call waits for ever, unless MPI itself blocks.
class StepExecutor {
public:
    virtual ~StepExecutor() = default;

    /// All at once. An account for each.
    virtual std::vector<StepResult> perform(const std::vector<StepRequest>& steps) = 0;
    /// Releases the GPUs.
    virtual void close() = 0;
    /// Whether MPI has calls that will never finish, and so cannot be shut down.
    virtual bool has_pending_calls() const = 0;
};

/// For GPUs, or for the one rank in host memory. `pulse` is called now and then for as long as the station is in time.
std::unique_ptr<StepExecutor> make_step_executor(std::vector<TesterConfig> ranks, std::function<void()> pulse);

}  // namespace rollcall::fabric
