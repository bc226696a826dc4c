#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cuda/capture.hpp"
#include "nccl/fault.hpp"

// Siblings are the ranks of one communicator that share a process. NCCL may block a thread until they have all made a
// call. The stand-in does not, so it must notice by other means when one thread would have deadlocked itself.
namespace fake_gpu {

class Communicator;

/// How threads have driven one rank. Only the functions below touch it, under one lock.
struct History {
    struct Calls {
        std::optional<unsigned> thread;  ///< of the latest
        std::vector<std::uint64_t> by_peer;
    };

    unsigned creator = 0;
    Calls launched;
    Calls captured;
    std::uint64_t windows = 0;
    std::vector<std::weak_ptr<const Recording>> graphs;
    std::weak_ptr<const Recording> launched_graph;  ///< the latest
    unsigned graph_launcher = 0;
};

void note_launch(Communicator& communicator, std::span<const QueuedCall> queued_calls);
void note_capture(Communicator& communicator, std::span<const QueuedCall> queued_calls,
                  const std::weak_ptr<const Recording>& graph);
void note_graph_launch(Communicator& communicator, const std::weak_ptr<const Recording>& graph);
void note_windows(Communicator& communicator, int change);

bool used_by_a_graph(Communicator& communicator);

/// A sibling that `queued_calls` involve, and for which the calling thread has made calls that this rank has yet to
/// answer.
std::optional<int> waiting_sibling(Communicator& communicator, std::span<const QueuedCall> queued_calls, bool captured);

/// A sibling whose latest graph is alive, and was launched by the calling thread.
std::optional<int> sibling_with_graph(Communicator& communicator);

/// A sibling that the calling thread created, and for which no thread registers as many windows within some seconds.
std::optional<int> sibling_without_window(Communicator& communicator);

}  // namespace fake_gpu
