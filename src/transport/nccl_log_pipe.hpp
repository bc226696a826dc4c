#pragma once

#include <atomic>
#include <csignal>
#include <mutex>

#include "core/output_queue.hpp"
#include "nccl_log/nccl_debug.hpp"
#include "nccl_log/nccl_log.hpp"

namespace rollcall {

/// Makes NCCL write its log into a pipe, so that no file grows or is left behind. A thread parses each line as it
/// arrives, and forwards the lines that the user asked for.
class NcclLogPipe {
public:
    /// Call it once, before NCCL reads its settings. The object is never destroyed, because NCCL's threads may log
    /// until the process ends. Returns null if the pipe cannot be opened, and NCCL then logs as the user configured it.
    static NcclLogPipe* open(const NcclDebug& asked, const std::string& host, const OutputQueue& output);

    /// Summarizes everything that NCCL has written so far.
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
