#pragma once

#include <string>
#include <vector>

namespace rollcall {

/// Barrier, broadcast and gather between the processes of a job, separate from the traffic that is measured. Every
/// process must make the same calls in the same order. A call may throw Failure. If a process is lost, a call waits
/// until the watchdog ends the job.
class ControlPlane {
public:
    virtual ~ControlPlane() = default;

    virtual int process() const = 0;
    virtual int processes() const = 0;

    /// Process 0 prints the output, stores the results and decides the verdict.
    bool is_process_0() const { return process() == 0; }

    /// Whether the processes are those of MPI_COMM_WORLD.
    virtual bool uses_mpi() const = 0;

    virtual void barrier() = 0;

    /// Returns process 0's `bytes`.
    virtual std::string broadcast(std::string bytes) = 0;

    /// In process 0, returns every process's `bytes`, indexed by process. Elsewhere the result is empty.
    virtual std::vector<std::string> gather(const std::string& bytes) = 0;

    /// Lets pending messages make progress. Call it while waiting for anything else.
    virtual void poll() = 0;

    /// Finalizes MPI, if it is used. No call may follow.
    virtual void finalize() = 0;
};

}  // namespace rollcall
