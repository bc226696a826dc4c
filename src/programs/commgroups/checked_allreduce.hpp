#pragma once

#include <utility>

#include "control/control_plane.hpp"
#include "control/progress.hpp"
#include "measure/verifier.hpp"

namespace rollcall {

/// One lane's verified allreduces of one size, which can run beside those of the process's other lanes. Every process
/// takes the same steps. Each way of running gives a sample for each of the lane's ranks, on data of its own.
class CheckedAllreduce {
public:
    struct LoopResult {
        std::vector<std::vector<Sample>> samples;  ///< by trial
        bool includes_suspension = false;
    };

    /// Allocates the buffers. `name` is for the watchdog's reports. Trials that run together have equal `slots`.
    CheckedAllreduce(Communicator& communicator, std::string name, std::uint64_t bytes, std::int64_t slots,
                     std::uint64_t seed);

    static Call call_for(int members, std::uint64_t bytes);
    /// For one slot.
    static std::uint64_t bytes_needed(std::uint64_t bytes) { return 2 * slot_stride(bytes); }
    static CallOrder loop_order(int iterations) { return {.warmups = 1, .iterations = iterations}; }

    const std::string& name() const { return name_; }
    Communicator& communicator() const { return communicator_; }
    /// The calls since this was last called.
    CallCount take_calls() { return std::exchange(calls_made_, {}); }

    /// One call, on the host's clock, since that is where a library makes its connections.
    std::vector<Sample> time_first_call(ControlPlane& control, Progress& progress);

    /// Several run at once, each in its own queue, and are launched in the same order everywhere.
    static LoopResult time_loop(std::span<CheckedAllreduce* const> allreduces, int iterations, ControlPlane& control,
                                Progress& progress);

private:
    void prepare(bool overlaps);
    void enqueue(std::int64_t slot);
    /// `times_us` has one for each rank.
    std::vector<Sample> conclude(const std::vector<double>& times_us);

    Communicator& communicator_;
    std::string name_;
    std::uint64_t seed_;
    std::vector<Call> calls_;
    std::vector<Slots> slots_;
    std::vector<Buffers> buffers_;  ///< of the call being made
    std::optional<Verifier> verifier_;
    std::unique_ptr<Operation> operation_;
    CallCount calls_made_;
};

}  // namespace rollcall
