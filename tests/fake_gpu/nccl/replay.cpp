#include "nccl/replay.hpp"

namespace fake_gpu {

void capture_jobs(const std::shared_ptr<Recording>& recording, const std::shared_ptr<Communicator>& communicator,
                  const std::vector<QueuedCall>& queued_calls) {
    const std::weak_ptr<const Recording> graph = recording;  // its own steps must not keep it alive
    note_capture(*communicator, queued_calls, graph);
    recording->nccl_calls += queued_calls.size();

    recording->checks.emplace_back([communicator, queued_calls] {
        auto sibling = sibling_with_graph(*communicator);
        if (!sibling) sibling = waiting_sibling(*communicator, queued_calls, false);
        require(!sibling, cudaErrorNotPermitted,
                "one thread drives ranks {} and {} with graphs, which can deadlock: give each rank a thread",
                sibling.value_or(-1), communicator->rank());
    });
    recording->steps.emplace_back([communicator, queued_calls, graph](Stream& stream) {
        note_graph_launch(*communicator, graph);
        communicator->replay(stream, queued_calls);
    });
}

}  // namespace fake_gpu
