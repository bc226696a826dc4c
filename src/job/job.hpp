#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

/// Thrown in the lead process, out of any wait, when another process has failed and will take no further part.
struct Alarm {
    Finding finding;
};

/// The control plane: how the processes of a job talk among themselves, apart from the traffic being measured.
/// Every process makes the same calls in the same order. Each may throw Failure or Alarm.
class Job {
public:
    virtual ~Job() = default;

    virtual int process() const = 0;
    virtual int processes() const = 0;

    /// The lead process prints, stores and decides.
    bool is_lead() const { return process() == 0; }

    virtual void barrier() = 0;

    /// The lead's `bytes`.
    virtual std::string broadcast(std::string bytes) = 0;

    /// In the lead, every process's `bytes`, by process. Elsewhere, nothing.
    virtual std::vector<std::string> gather(const std::string& bytes) = 0;

    /// To be called while waiting for anything else.
    virtual void poll() = 0;

    /// Tells the lead that this process has failed, and waits for it to end the job. Returns if it does not.
    virtual void raise_alarm(const Finding& finding) = 0;

    /// Ends every process at once.
    [[noreturn]] void abort(int exit_code) {
        end_others(exit_code);
        std::_Exit(exit_code);
    }

private:
    virtual void end_others(int exit_code) = 0;
};

}  // namespace rollcall
