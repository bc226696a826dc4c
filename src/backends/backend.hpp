#pragma once

#include <functional>

#include "backends/communicator.hpp"
#include "core/environment.hpp"

namespace rollcall {

/// All of one process's ranks in a communicator. Every process must call the same functions in the same order.
class ProcessCommunicator {
public:
    virtual ~ProcessCommunicator() = default;

    /// The ranks that one thread of the process's team drives.
    virtual Communicator& for_thread(int thread) = 0;

    /// Connects each rank to the other ranks of its group.
    virtual void connect() = 0;
    /// Connects the ranks by splitting `parent`, which must be connected and come from the same back end.
    virtual void split_from(ProcessCommunicator& parent) = 0;
    /// Enables `Communicator::align` where it is needed, which makes a first call. The ranks must be connected.
    virtual void prepare_alignment() = 0;
    /// Destroys the library's communicators. Do not call it after a failure, when it could block for ever.
    virtual void disconnect() = 0;

    /// Enables `observe_choice`, or returns why the choice cannot be known. Call it before the process's first
    /// `connect`. `settings` are the user's settings of the library.
    virtual std::string prepare_observation(const Environment& /*settings*/) {
        return "this back end does not use NCCL";
    }
    /// Runs `make_calls`, which must wait for its calls, and returns what the library's choices for them have in
    /// common. Observing slows the calls, so they must not be timed.
    virtual AlgorithmChoice observe_choice(const std::function<void()>& make_calls) {
        make_calls();
        return {};
    }
};

/// A collective library, and the devices of this process's ranks. Errors are thrown as Failure.
class Backend {
public:
    virtual ~Backend() = default;

    /// One device for each of the process's ranks.
    virtual std::vector<Device*> devices() = 0;

    /// Returns a communicator that is not yet connected, and that must not outlive the back end. `comm_ranks` and
    /// `streams` have one entry for each device, and each stream must be on that device.
    virtual std::unique_ptr<ProcessCommunicator> create_communicator(std::span<const CommRank> comm_ranks,
                                                                     std::span<Stream* const> streams) = 0;
};

}  // namespace rollcall
