#pragma once

#include "core/environment.hpp"
#include "core/output_queue.hpp"
#include "judge/transport.hpp"
#include "nccl_log/nccl_process.hpp"

namespace rollcall {

class NcclLogPipe;

/// Tells how this process's data travels, from NCCL's log, the settings and the host's RDMA ports.
class TransportLog {
public:
    /// Once in a process, before NCCL is first called. The lines that the user asked for go to `output`.
    TransportLog(const Environment& environment, std::string host, const OutputQueue& output = {});

    /// Whether the user set NCCL_DEBUG to anything that prints.
    bool is_asked_for() const { return is_asked_for_; }
    /// The NCCL_* settings as the user gave them.
    const Environment& settings() const { return settings_; }

    /// What the log has shown so far of each of these ranks, which are this process's.
    std::vector<NcclRank> logged(const std::vector<Rank>& ranks) const;
    /// All but NVLS, whose use depends on the calls that were made.
    RankTransport transport_of(const NcclRank& logged, bool crosses_hosts) const;

private:
    std::string setting_for_sockets(const NcclRank& logged) const;

    std::string host_;
    Environment settings_;
    std::string libfabric_provider_;
    std::vector<std::string> rdma_ports_;
    bool is_asked_for_ = false;
    NcclLogPipe* log_pipe_ = nullptr;
};

}  // namespace rollcall
