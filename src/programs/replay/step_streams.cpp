#include "programs/replay/step_streams.hpp"

#include <algorithm>

namespace rollcall::replay {
namespace {

enum PartEvent : std::uint8_t { buffers_filled, barrier_entered, barrier_left, part_started, part_ended, part_events };

}  // namespace

StepStreams::StepStreams(std::vector<Communicator*> communicators)
    : communicators_(std::move(communicators)), last_blocking_(communicators_.front()->streams().size()) {
    for (const Communicator* const each : communicators_) {
        for (Stream* const own : each->streams()) own->reserve_events(part_events);
    }
}

void StepStreams::wait() const {
    for (Communicator* const each : communicators_) each->wait();
}

void StepStreams::clear() {
    used_events_.assign(communicators_.size(), std::vector<std::size_t>(local_ranks(), part_events));
    std::ranges::fill(last_blocking_, std::nullopt);
}

StepStreams::Slot StepStreams::add_slot(int partition, int local) {
    std::size_t& used = used_events_[partition][local];
    const Slot slot{partition, local, used};
    used += 2;
    stream(partition, local).reserve_events(used);
    return slot;
}

// The first barrier makes the second one short, and so the bounds of `CallTime` close.
void StepStreams::begin_part(ControlPlane& control) {
    join(buffers_filled);
    fork(buffers_filled);
    control.barrier();
    record_everywhere(barrier_entered);
    wait();
    control.barrier();
    record_everywhere(barrier_left);
    communicator(0).align();
    record_events(communicator(0).streams(), part_started);
    fork(part_started);
}

void StepStreams::begin_call(const Slot& slot) {
    Stream& own = stream(slot.partition, slot.local);
    const std::optional<Slot>& before = last_blocking_[slot.local];
    if (before && before->partition != slot.partition)
        own.wait_for_event(stream(before->partition, slot.local), before->end_event());
    own.record_event(slot.start_event);
}

void StepStreams::end_call(const Slot& slot, bool overlaps) {
    stream(slot.partition, slot.local).record_event(slot.end_event());
    if (!overlaps) last_blocking_[slot.local] = slot;
}

void StepStreams::end_part() { join(part_ended); }

bool StepStreams::has_ended(const Slot& slot) const {
    return communicator(slot.partition).has_reached(slot.local, slot.end_event());
}

CallTime StepStreams::time_of(int call, const Slot& slot) const {
    const auto between = [&](std::size_t from, std::size_t to) {
        return static_cast<float>(stream(slot.partition, slot.local).elapsed_us(from, to));
    };
    return {call, communicator(0).comm_ranks()[slot.local].rank, between(barrier_entered, slot.start_event),
            between(barrier_left, slot.end_event()), between(slot.start_event, slot.end_event())};
}

double StepStreams::part_time_us() const {
    double longest_us = 0;
    for (const Stream* const world : communicator(0).streams())
        longest_us = std::max(longest_us, world->elapsed_us(part_started, part_ended));
    return longest_us;
}

void StepStreams::record_everywhere(std::size_t event) const {
    for (const Communicator* const each : communicators_) record_events(each->streams(), event);
}

void StepStreams::join(std::size_t event) const {
    for (int local = 0; local < local_ranks(); ++local) {
        for (int partition = 1; partition < std::ssize(communicators_); ++partition) {
            stream(partition, local).record_event(event);
            stream(0, local).wait_for_event(stream(partition, local), event);
        }
        stream(0, local).record_event(event);
    }
}

void StepStreams::fork(std::size_t event) const {
    for (int local = 0; local < local_ranks(); ++local) {
        for (int partition = 1; partition < std::ssize(communicators_); ++partition)
            stream(partition, local).wait_for_event(stream(0, local), event);
    }
}

}  // namespace rollcall::replay
