#pragma once

#include <optional>

#include "backends/communicator.hpp"
#include "control/control_plane.hpp"
#include "programs/replay/part_result.hpp"

namespace rollcall::replay {

/// The streams of a process's ranks, one for each partition, and the events that order and time a part's calls.
class StepStreams {
public:
    /// One rank's place in a call.
    struct Slot {
        int partition = 0;
        int local = 0;
        std::size_t start_event = 0;

        std::size_t end_event() const { return start_event + 1; }
    };

    /// One communicator for each partition. The world must be the first.
    explicit StepStreams(std::vector<Communicator*> communicators);

    Communicator& communicator(int partition) const { return *communicators_[partition]; }
    int local_ranks() const { return static_cast<int>(last_blocking_.size()); }
    /// Returns when all streams are idle.
    void wait() const;

    /// Forgets the slots of the last part.
    void clear();
    Slot add_slot(int partition, int local);

    /// Starts the part together with all other processes. The streams must be idle.
    void begin_part(ControlPlane& control);
    /// Enqueue the call between these two. It starts after the rank's earlier calls that do not overlap.
    void begin_call(const Slot& slot);
    void end_call(const Slot& slot, bool overlaps);
    void end_part();

    /// Call it in a loop to wait. Throws Failure if the call has failed.
    bool has_ended(const Slot& slot) const;

    // These are valid after `wait`.
    CallTime time_of(int call, const Slot& slot) const;
    /// The longest of the process's ranks.
    double part_time_us() const;

private:
    Stream& stream(int partition, int local) const { return communicators_[partition]->stream(local); }
    void record_everywhere(std::size_t event) const;
    /// The world's stream records the event when all streams of its rank have reached this point.
    void join(std::size_t event) const;
    /// All streams of a rank wait for that event of the world's stream.
    void fork(std::size_t event) const;

    std::vector<Communicator*> communicators_;
    std::vector<std::vector<std::size_t>> used_events_;  ///< by partition, then by local rank
    std::vector<std::optional<Slot>> last_blocking_;     ///< by local rank: its last call without `overlap`
};

}  // namespace rollcall::replay
