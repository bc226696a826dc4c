#include "nccl/transport_logger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "common/settings.hpp"
#include "cuda/device.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

constexpr std::size_t least_nvls_count = 1024;

}  // namespace

TransportLogger::TransportLogger(int rank, int ranks, int device)
    : rank_(rank),
      ranks_(ranks),
      device_(device),
      network_(setting("FAKE_NCCL_NET").value_or("Socket")),
      has_gdr_(gpu_setting("FAKE_NCCL_GDR", physical_index(device)) != 0),
      nvls_(setting("FAKE_NCCL_NVLS").value_or("off")) {
    if (nvls_ != "off" && nvls_ != "on" && nvls_ != "idle") refuse_setting("FAKE_NCCL_NVLS", nvls_);
    if (setting("NCCL_IB_DISABLE") == "1" && network_ == "IB") network_ = "Socket";
    const auto say = [&](const std::string& text) { log_info("INIT,NET", device, text); };
    log_version(rank);
    say(network_ == "IB" || network_ == "Socket" ? "NET/Plugin: Could not find: libnccl-net.so"
                                                 : fmt::format("NET/Plugin: Loaded net plugin {} (v9)", network_));
    if (network_ == "IB") say("NET/IB : Using [0]fake_0:1/IB [1]fake_1:1/IB [RO]; OOB lo:127.0.0.1<0>");
    if (network_ == "Socket") say("NET/IB : No device found.");
    log_info("INIT", device, "Using network " + network_);
    log_info("INIT", device, identity() + " - Init START");
}

void TransportLogger::created(std::vector<std::uint64_t> hosts) {
    hosts_ = std::move(hosts);
    log_info("INIT", device_,
             fmt::format("comm {} rank {} nRanks {} nNodes {} localRanks {}", fmt::ptr(this), rank_, ranks_,
                         std::set(hosts_.begin(), hosts_.end()).size(), std::ranges::count(hosts_, hosts_[rank_])));
    if (nccl_version() < 22200 || setting("NCCL_RUNTIME_CONNECT") == "0" || setting("NCCL_CUMEM_ENABLE") == "0") {
        connect_ring();
        set_up_nvls();
    }
    log_info("INIT", device_, fmt::format("1 coll channels, {} nvls channels, 1 p2p channels", nvls_ == "off" ? 0 : 1));
    log_info("INIT", device_, identity() + " - Init COMPLETE");
}

void TransportLogger::called(const Signature& call) {
    log_info("COLL", device_, fmt::format("a call of count {} on rank {}", call.count, rank_));
    connect_ring();
    if (nvls_ == "on" && call.kind == Kind::allreduce && call.count >= least_nvls_count) set_up_nvls();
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
    if (nvls_ == "off" || std::exchange(has_nvls_buffers_, true)) return;
    log_info("INIT,NVLS", device_, fmt::format("NVLS comm {} headRank {}", fmt::ptr(this), rank_));
}

void TransportLogger::log_connection(int peer, bool sends) const {
    const std::string link = fmt::format("Channel 00/0 : {}[0] -> {}[0]", sends ? rank_ : peer, sends ? peer : rank_);
    if (hosts_[peer] != hosts_[rank_]) {
        log_info("INIT,NET", device_,
                 fmt::format("{} [{}] via NET/{}/0{}", link, sends ? "send" : "receive", network_,
                             has_gdr_ && network_ != "Socket" ? "/GDRDMA" : ""));
    } else if (sends) {
        log_info("INIT,P2P", device_, link + " via P2P/CUMEM");
    }
}

}  // namespace fake_gpu
