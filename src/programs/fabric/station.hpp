#pragma once

#include "programs/fabric/duty.hpp"

namespace rollcall::experiments {

/// A process's ranks, as the ends of experiments. No call waits for ever, unless MPI itself blocks.
class Station {
public:
    virtual ~Station() = default;

    /// All at once. An account for each.
    virtual std::vector<Account> perform(const std::vector<Duty>& duties) = 0;
    /// Releases the GPUs.
    virtual void close() = 0;
    /// Whether MPI has calls that will never finish, and so cannot be shut down.
    virtual bool has_loose_ends() const = 0;
};

/// For GPUs, or for the one rank in host memory. `pulse` is called now and then for as long as the station is in time.
std::unique_ptr<Station> make_station(std::vector<Terms> ranks, std::function<void()> pulse);

}  // namespace rollcall::experiments
