#pragma once

#include <string>
#include <vector>

namespace rollcall {

/// The control plane: how the processes of a job talk among themselves, apart from the traffic being measured.
/// Every process makes the same calls in the same order. Each may throw Failure, or wait for ever for a process that
/// is lost: ending that is the watchdog's job.
class ControlPlane {
public:
    virtual ~ControlPlane() = default;

    virtual int process() const = 0;
    virtual int processes() const = 0;

    /// The lead process prints, stores and decides.
    bool is_process_0() const { return process() == 0; }

    /// Whether the processes are those of MPI_COMM_WORLD.
    virtual bool uses_mpi() const = 0;

    virtual void barrier() = 0;

    /// The lead's `bytes`.
    virtual std::string broadcast(std::string bytes) = 0;

    /// In the lead, every process's `bytes`, by process. Elsewhere, nothing.
    virtual std::vector<std::string> gather(const std::string& bytes) = 0;

    /// To be called while waiting for anything else.
    virtual void poll() = 0;

    /// The last call.
    virtual void leave() = 0;
};

}  // namespace rollcall
