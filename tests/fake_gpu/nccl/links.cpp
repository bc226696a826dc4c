#include "nccl/links.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "common/machine.hpp"
#include "common/settings.hpp"
#include "nccl/cost_model.hpp"

namespace fake_gpu {
namespace {

double nanoseconds(double bytes, double gb_per_s) { return gb_per_s > 0 ? bytes / gb_per_s : 0; }

}  // namespace

Nvls nvls_setting() {
    const std::string_view text = setting("FAKE_NCCL_NVLS").value_or("off");
    if (text == "on") return Nvls::on;
    if (text == "idle") return Nvls::idle;
    if (text != "off") refuse_setting("FAKE_NCCL_NVLS", text);
    return Nvls::off;
}

Endpoint endpoint_of(std::uint64_t host, int physical_gpu, double network_gb_per_s) {
    const bool is_off = setting("NCCL_MNNVL_ENABLE") == "0" || setting("NCCL_CUMEM_ENABLE") == "0" ||
                        setting("NCCL_P2P_DISABLE") == "1" || gpu_setting("FAKE_NCCL_NO_MNNVL", physical_gpu) != 0;
    const std::string domain = is_off ? "" : nvlink_domain(physical_gpu);
    const std::uint64_t channels = gpu_setting("FAKE_NCCL_CHANNELS", physical_gpu, 16);
    if (channels < 1 || channels > 64) refuse_setting("FAKE_NCCL_CHANNELS", std::to_string(channels));
    const bool has_nvlink = gpu_setting("FAKE_NVML_LINKS", physical_gpu, 1) != 0 && setting("NCCL_P2P_DISABLE") != "1";
    return {
        host,
        domain.empty() ? 0 : std::hash<std::string>{}(domain),
        network_gb_per_s,
        static_cast<double>(gpu_setting("FAKE_NCCL_LOCAL_GBS", physical_gpu, has_cost_model() ? model_gb_per_s : 0)),
        static_cast<int>(channels),
        setting("NCCL_NVLS_ENABLE") == "0" ? Nvls::off : nvls_setting(),
        gpu_setting("FAKE_NCCL_LL128", physical_gpu, has_nvlink ? 1 : 0) != 0};
}

Links::Links(int rank, std::vector<Endpoint> endpoints) : rank_(rank), endpoints_(std::move(endpoints)) {
    const Endpoint& own = endpoints_[rank_];
    // One GPU without a domain turns it off for all. Ranks in different domains use the network, even if it is forced
    // on.
    if (std::ranges::count(endpoints_, std::uint64_t{0}, &Endpoint::domain) > 0) {
        for (Endpoint& endpoint : endpoints_) endpoint.domain = 0;
    }
    const bool spans_hosts = std::ranges::count(endpoints_, own.host, &Endpoint::host) < std::ssize(endpoints_);
    has_mnnvl_ = own.domain != 0 && (spans_hosts || setting("NCCL_MNNVL_ENABLE") == "1") &&
                 std::ranges::count(endpoints_, own.domain, &Endpoint::domain) > 1;

    std::map<std::uint64_t, int> ranks_by_node;
    for (const Endpoint& endpoint : endpoints_)
        ++ranks_by_node[spans_hosts && endpoint.domain != 0 ? endpoint.domain : endpoint.host];
    nodes_ = static_cast<int>(ranks_by_node.size());
    smallest_node_ = std::ranges::min(std::views::values(ranks_by_node));
    largest_node_ = std::ranges::max(std::views::values(ranks_by_node));
}

Path Links::path_between(const Endpoint& one, const Endpoint& other) const {
    if (one.host == other.host) return Path::within_host;
    return one.domain != 0 && one.domain == other.domain ? Path::nvlink : Path::network;
}

bool Links::uses(Path path) const {
    return std::ranges::any_of(endpoints_,
                               [&](const Endpoint& peer) { return path_between(endpoints_[rank_], peer) == path; });
}

int Links::local_ranks() const {
    return static_cast<int>(std::ranges::count_if(
        endpoints_, [&](const Endpoint& peer) { return path_between(endpoints_[rank_], peer) != Path::network; }));
}

std::chrono::microseconds Links::duration_of(std::span<const Call> calls) const {
    const Signature& first = calls.front().signature;
    const double ns = first.point_to_point() ? point_to_point_ns(calls) : collective_ns(first);
    return std::chrono::microseconds(std::llround(ns / 1000));
}

// The two directions of the NIC and of the GPU's own links all work at the same time.
double Links::point_to_point_ns(std::span<const Call> calls) const {
    std::map<std::pair<Kind, bool>, double> busy;
    double longest = 0;
    for (const Call& call : calls) {
        const bool is_remote = path_to(call.peer) == Path::network;
        const auto rate = is_remote ? &Endpoint::network_gb_per_s : &Endpoint::local_gb_per_s;
        double& ns = busy[{call.signature.kind, is_remote}];
        ns += nanoseconds(static_cast<double>(call.signature.chunk_bytes()),
                          std::min(endpoints_[rank_].*rate, endpoints_[call.peer].*rate));
        longest = std::max(longest, ns);
    }
    return longest;
}

// As in a ring, the slowest member sets the pace, and all the NICs of a node carry its data.
double Links::collective_ns(const Signature& call) const {
    const auto ranks = static_cast<double>(endpoints_.size());
    const auto chunk = static_cast<double>(call.chunk_bytes());
    double bytes = chunk * (ranks - 1);
    if (call.kind == Kind::allreduce) bytes *= 2 / ranks;
    if (call.kind == Kind::broadcast || call.kind == Kind::reduce) bytes = chunk;
    const double local_ns = nanoseconds(std::max(bytes, chunk), least(&Endpoint::local_gb_per_s));
    if (nodes_ == 1) return local_ns;
    const double through_a_nic =
        call.kind == Kind::alltoall ? chunk * (ranks - smallest_node_) : bytes / smallest_node_;
    return std::max(local_ns, nanoseconds(through_a_nic, least(&Endpoint::network_gb_per_s)));
}

}  // namespace fake_gpu
