#pragma once

#include <memory>

#include "backends/device.hpp"
#include "runner/run_context.hpp"

namespace rollcall::replay {

/// `burn_test`'s verified matrix products on every rank's device, with its telemetry, while the step is replayed. It
/// reports its own wrong products, failures and hangs, and its rates become the record's burn rows.
///
/// Only the main thread calls it. Every process must call the same functions in the same order, except for `must_end`.
/// Keep it in a member of the Test, and destroy it before the devices are released.
class ComputeLoad {
public:
    /// Call it in the constructor of the Test, because the GPU driver reads its settings before `Test::run`.
    static void allow_concurrent_streams(Recorder& recorder);

    /// Loads the matrix library. `devices` has one entry for each of `context.own_ranks`, and has done no work yet.
    /// `duration_s` is how long the replay is expected to take.
    ComputeLoad(RunContext& context, const std::vector<Device*>& devices, double duration_s);
    ~ComputeLoad();
    ComputeLoad(const ComputeLoad&) = delete;
    ComputeLoad& operator=(const ComputeLoad&) = delete;

    /// Takes a part of the memory that is still free, chooses the matrices, and sets the fact `replay.load`. Call it
    /// after a warm-up step, so that the step has all of its memory, and before `Recorder::begin`.
    void prepare();

    /// Returns when the products run on every rank. Allocate nothing on the devices until `stop`.
    void start(int period);
    /// Call it between steps. If it is true in any process, because a GPU is too hot or its products hang, the replay
    /// must end.
    bool must_end();
    /// Waits for the last products, and adds this period's rates to the record.
    void stop();

    /// Call it once, after the last `stop`. It judges the telemetry, and whether every rank had a load.
    void finish();
    /// Call it in place of `finish` when a Failure is thrown, because the telemetry may show the cause.
    void send_last_telemetry();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace rollcall::replay
