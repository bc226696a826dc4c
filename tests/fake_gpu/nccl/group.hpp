#pragma once

#include <functional>

#include "nccl/communicator.hpp"
#include "nccl/recent.hpp"
#include "nccl/registration.hpp"
#include "nccl/split.hpp"

namespace fake_gpu {

/// The calls that a thread has made since its outermost ncclGroupStart.
class Group {
public:
    /// Runs `body` with the thread's open group, or else with a group of its own. A failure spoils the whole group.
    static ncclResult_t within(const char* function, const std::function<void(Group&)>& body);

    void add(const std::shared_ptr<Communicator>& unconnected, ncclComm_t* handle);
    void add(const std::shared_ptr<Communicator>& communicator, const std::shared_ptr<Stream>& stream,
             QueuedCall queued);
    void add(const std::shared_ptr<Communicator>& communicator, const std::shared_ptr<Registration>& window,
             ncclWindow_t* handle);
    void add(const Split& split);

    int depth() const { return depth_; }

    static void start();
    static ncclResult_t end(const char* function);
    static bool open();

private:
    struct Creation {
        std::shared_ptr<Communicator> communicator;
        ncclComm_t* handle;  ///< cleared if the group fails, as NCCL does
    };

    struct Window {
        std::shared_ptr<Communicator> communicator;
        std::shared_ptr<Registration> registration;
        ncclWindow_t* handle;  ///< written only at the group's end, as NCCL does
    };

    struct Batch {
        std::shared_ptr<Communicator> communicator;
        std::shared_ptr<Stream> stream;
        std::vector<QueuedCall> queued_calls;
    };

    ncclResult_t connect(const char* function) const;
    ncclResult_t register_windows(const char* function) const;
    void require_siblings_at_windows() const;
    void launch();

    int depth_ = 0;
    ncclResult_t error_ = ncclSuccess;
    std::vector<Creation> creations_;
    std::vector<Split> splits_;
    std::vector<Window> windows_;
    std::vector<Batch> batches_;
};

}  // namespace fake_gpu
