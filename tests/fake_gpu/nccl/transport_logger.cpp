#include "nccl/transport_logger.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/settings.hpp"
#include "cuda/device.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {

TransportLogger::TransportLogger(int rank, int ranks, int device, Network network)
    : rank_(rank), ranks_(ranks), device_(device), network_(std::move(network)), nvls_(nvls_setting()) {
    log_version(rank);
    for (const std::string& line : network_.lines) log_info("INIT,NET", device, line);
    log_info("INIT", device, "Using network " + network_.name);
    log_info("INIT", device, identity() + " - Init START");
}

void TransportLogger::created(const Links& links) {
    links_ = links;
    log_info("INIT", device_,
             fmt::format("comm {} rank {} nRanks {} nNodes {} localRanks {} MNNVL {:d}", fmt::ptr(this), rank_, ranks_,
                         links.nodes(), links.local_ranks(), links.has_mnnvl()));
    if (nccl_version() < 22200 || setting("NCCL_RUNTIME_CONNECT") == "0" || setting("NCCL_CUMEM_ENABLE") == "0") {
        connect_ring();
        set_up_nvls();
    }
    log_info("INIT", device_,
             fmt::format("1 coll channels, {} nvls channels, 1 p2p channels", nvls_ == Nvls::off ? 0 : 1));
    log_info("INIT", device_, identity() + " - Init COMPLETE");
}

void TransportLogger::called(const Signature& call) {
    log_info("COLL", device_, fmt::format("a call of count {} on rank {}", call.count, rank_));
    connect_ring();
    if (nvls_ == Nvls::on && call.kind == Kind::allreduce && call.count >= least_nvls_count) set_up_nvls();
}

void TransportLogger::destroyed() const { log_info("INIT", device_, identity() + " - Destroy COMPLETE"); }

std::string TransportLogger::identity() const {
    return fmt::format("comm {} rank {} nranks {} cudaDev {}", fmt::ptr(this), rank_, ranks_, device_);
}

void TransportLogger::connect_ring() {
    if (std::exchange(has_ring_, true) || ranks_ == 1) return;
    log_connection((rank_ + ranks_ - 1) % ranks_, false);
    log_connection((rank_ + 1) % ranks_, true);
    log_info("INIT", device_, "Connected all rings");
}

void TransportLogger::set_up_nvls() {
    if (nvls_ == Nvls::off || std::exchange(has_nvls_buffers_, true)) return;
    log_info("INIT,NVLS", device_, fmt::format("NVLS comm {} headRank {}", fmt::ptr(this), rank_));
}

void TransportLogger::log_connection(int peer, bool sends) const {
    const std::string link = fmt::format("Channel 00/0 : {}[0] -> {}[0]", sends ? rank_ : peer, sends ? peer : rank_);
    if (links_->path_to(peer) == Path::network) {
        log_info("INIT,NET", device_,
                 fmt::format("{} [{}] via NET/{}/{}{}", link, sends ? "send" : "receive", network_.name, network_.index,
                             network_.has_gdr ? "/GDRDMA" : ""));
    } else if (sends) {
        log_info("INIT,P2P", device_, link + (links_->has_mnnvl() ? " via P2P/MNNVL" : " via P2P/CUMEM"));
    }
}

}  // namespace fake_gpu
