#include "nccl/siblings.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "common/handles.hpp"
#include "nccl/communicator.hpp"

namespace fake_gpu {
namespace {

// Nothing but time tells a forgotten group from another thread that is about to make the sibling's call.
constexpr std::chrono::seconds window_patience{5};

struct HistoryMutex : std::mutex {};

std::unique_lock<std::mutex> lock_histories() { return std::unique_lock<std::mutex>(never_destroyed<HistoryMutex>()); }

std::ptrdiff_t jobs_with(int peer, std::span<const QueuedCall> queued_calls) {
    return std::ranges::count_if(queued_calls, [&](const QueuedCall& queued) { return queued.call.involves(peer); });
}

void count_calls(History::Calls& calls, std::span<const QueuedCall> queued_calls) {
    calls.thread = thread_number();
    for (int peer = 0; peer < std::ssize(calls.by_peer); ++peer) calls.by_peer[peer] += jobs_with(peer, queued_calls);
}

template <class Predicate>
std::optional<int> find_sibling(const Communicator& communicator, const Predicate& matches) {
    const auto others = handles<Communicator>().all();
    const auto lock = lock_histories();
    for (const auto& other : others) {
        if (other->is_sibling_of(communicator) && matches(*other)) return other->rank();
    }
    return std::nullopt;
}

}  // namespace

void note_launch(Communicator& communicator, std::span<const QueuedCall> queued_calls) {
    const auto lock = lock_histories();
    count_calls(communicator.history().launched, queued_calls);
}

void note_capture(Communicator& communicator, std::span<const QueuedCall> queued_calls,
                  const std::weak_ptr<const Recording>& graph) {
    const auto lock = lock_histories();
    History& history = communicator.history();
    count_calls(history.captured, queued_calls);
    const auto same = [&](const auto& known) { return !known.owner_before(graph) && !graph.owner_before(known); };
    std::erase_if(history.graphs, [&](const auto& known) { return known.expired() || same(known); });
    history.graphs.push_back(graph);
}

void note_graph_launch(Communicator& communicator, const std::weak_ptr<const Recording>& graph) {
    const auto lock = lock_histories();
    communicator.history().launched_graph = graph;
    communicator.history().graph_launcher = thread_number();
}

void note_windows(Communicator& communicator, int change) {
    const auto lock = lock_histories();
    communicator.history().windows += change;
}

bool used_by_a_graph(Communicator& communicator) {
    const auto lock = lock_histories();
    return std::ranges::any_of(communicator.history().graphs, [](const auto& graph) { return !graph.expired(); });
}

std::optional<int> waiting_sibling(Communicator& communicator, std::span<const QueuedCall> queued_calls,
                                   bool captured) {
    const auto calls = captured ? &History::captured : &History::launched;
    return find_sibling(communicator, [&](Communicator& sibling) {
        const History::Calls& ours = communicator.history().*calls;
        const History::Calls& theirs = sibling.history().*calls;
        return theirs.thread == thread_number() && jobs_with(sibling.rank(), queued_calls) > 0 &&
               theirs.by_peer[communicator.rank()] > ours.by_peer[sibling.rank()];
    });
}

std::optional<int> sibling_with_graph(Communicator& communicator) {
    return find_sibling(communicator, [](Communicator& sibling) {
        return !sibling.history().launched_graph.expired() && sibling.history().graph_launcher == thread_number();
    });
}

std::optional<int> sibling_without_window(Communicator& communicator) {
    const auto deadline = std::chrono::steady_clock::now() + window_patience;
    while (true) {
        const auto late = find_sibling(communicator, [&](Communicator& sibling) {
            const History& theirs = sibling.history();
            return theirs.creator == thread_number() && theirs.windows < communicator.history().windows;
        });
        if (!late || std::chrono::steady_clock::now() > deadline) return late;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

}  // namespace fake_gpu
