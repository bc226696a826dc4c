#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <vector>

namespace fake_gpu {

class Stream;

/// Memory or a registration, which a graph must not use after its release.
struct Resource {
    std::atomic<bool> released = false;
};

/// What a capture has gathered. Its graph and the graph's executables share it, so it lives as long as any of them.
struct Recording {
    int device = 0;
    unsigned thread = 0;
    std::atomic<bool> spoiled = false;

    std::vector<std::function<void()>> checks;  ///< all pass before a launch enqueues anything
    std::vector<std::function<void(Stream&)>> steps;
    std::set<std::shared_ptr<const Resource>> resources;
    std::size_t nccl_calls = 0;
};

void begin_capture(Stream& stream);
std::shared_ptr<const Recording> end_capture(Stream& stream);

bool thread_is_capturing();

/// For calls that allocate or wait. As in CUDA, a refusal spoils the thread's captures.
void require_thread_not_capturing(const char* action = "this call");
/// Likewise, for what no thread may do to a stream in capture.
void require_stream_not_capturing(Stream& stream, const char* action);
void require_capture_admits_work(Stream& stream);

/// NCCL enqueues at a group's end, so a capture that begins or ends inside one would hold the wrong work.
void set_nccl_group_open(bool open);

}  // namespace fake_gpu
