#pragma once

#include <atomic>
#include <csignal>
#include <mutex>

#include "core/output_queue.hpp"
#include "nccl_log/nccl_debug.hpp"
#include "nccl_log/nccl_log.hpp"

namespace rollcall {

/// Has NCCL log into a pipe, so that there is no file to grow or be left behind. A thread digests each line as it
/// comes, and passes on those that the user asked for.
class NcclLogPipe {
public:
    /// Call it once, before NCCL's first line, when NCCL reads its settings. The tap lasts as long as the process, as
    /// NCCL's threads may. Where it cannot be opened it gives null, and NCCL logs as the user set it.
    static NcclLogPipe* open(const NcclDebug& asked, const std::string& host, const OutputQueue& output);

    /// Of all that NCCL has written so far.
    NcclLogSummary summary();

private:
    NcclLogPipe(NcclDebug asked, int source, int sink, OutputQueue output)
        : asked_(std::move(asked)), source_(source), sink_(sink), output_(std::move(output)) {}

    void listen();
    void read_waiting();
    void forward(std::string_view line) const;
    void wait_until_drained() const;
    static void on_crash(int signal, siginfo_t* info, void* context);

    NcclDebug asked_;
    const int source_;
    const int sink_;
    OutputQueue output_;
    std::mutex mutex_;
    std::atomic<bool> is_reading_ = false;
    std::string unfinished_line_;
    NcclLog log_;
};

}  // namespace rollcall
