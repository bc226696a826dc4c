#include "nccl/profiler.hpp"

#include <cstring>
#include <utility>

#include "nccl/chooser.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

// Asking for an event brings its ancestors with it.
constexpr int events_below_task =
    plugin::proxy_op_event | plugin::proxy_step_event | plugin::kernel_channel_event | plugin::net_event;
constexpr int needs_coll = plugin::coll_event | events_below_task;
constexpr int needs_p2p = plugin::p2p_event | events_below_task;
constexpr int needs_group = plugin::group_event | needs_coll | needs_p2p;
constexpr int needs_group_api = needs_group | plugin::group_api_event | plugin::coll_api_event | plugin::p2p_api_event |
                                plugin::kernel_launch_event;

/// One for the whole process, which the plugin may change at any time.
int activation_mask = 0;

int read_activation_mask() { return std::atomic_ref(activation_mask).load(std::memory_order_relaxed); }

struct OpenGroupEvent {
    const plugin::Profiler* functions = nullptr;
    void* handle = nullptr;
};

thread_local OpenGroupEvent open_group_event;

bool is_transfer(const Signature& call) { return nccl_function(call.kind) >= tuned_function_count; }

/// The sends and receives that a call becomes, each with its peer.
std::vector<std::pair<Kind, int>> transfers_of(const Call& call, int rank, int ranks) {
    const Signature& signature = call.signature;
    if (signature.point_to_point()) return {{signature.kind, call.peer}};
    std::vector<std::pair<Kind, int>> transfers;
    if (!is_transfer(signature) || signature.count == 0 || ranks == 1) return transfers;
    const auto flows = [&](int from, int to) {
        return signature.kind == Kind::alltoall || signature.root == (signature.kind == Kind::gather ? to : from);
    };
    for (int peer = 0; peer < ranks; ++peer) {
        if (flows(rank, peer)) transfers.emplace_back(Kind::send, peer);
        if (flows(peer, rank)) transfers.emplace_back(Kind::recv, peer);
    }
    return transfers;
}

}  // namespace

Profiler::Profiler(const CommunicatorFacts& facts, bool uses_network)
    : facts_(facts), uses_network_(uses_network), library_(std::in_place, PluginKind::profiler, facts.device) {
    int error = 0;
    if (version() >= 5) {
        error = functions().init_v5(&context_, facts.id, &activation_mask, nullptr, facts.nodes, facts.ranks,
                                    facts.rank, log_for_plugin);
    } else if (version() == 4) {
        error = functions().init_v4(&context_, &activation_mask, nullptr, facts.id, facts.nodes, facts.ranks,
                                    facts.rank, log_for_plugin);
    } else if (version() > 0) {
        error = functions().init_v1(&context_, &activation_mask);
    }
    if (error == 0) return;
    log_info("INIT", facts.device,
             fmt::format("Profiler init failed with error '{}'. Continue without profiler.", error));
    library_.reset();
}

Profiler::~Profiler() {
    if (version() > 0 && (context_ != nullptr || nccl_version() < 22800)) functions().finalize(context_);
}

template <class Details>
void* Profiler::start(int type, void* parent, const Details& details) const {
    const bool has_rank = type == plugin::coll_event || type == plugin::p2p_event;
    plugin::Event event{{static_cast<std::uint64_t>(type), parent, has_rank ? facts_.rank : 0}, {}};
    static_assert(sizeof details <= sizeof event.details);
    std::memcpy(event.details, &details, sizeof details);
    void* handle = nullptr;
    functions().start(context_, &handle, &event);
    return handle;
}

void Profiler::stop(void* handle) const {
    if (handle != nullptr) functions().stop(handle);
}

void Profiler::called(Call& call, int depth) const {
    if (version() == 0) return;
    const Signature& signature = call.signature;
    Origin& origin = call.origin;
    const bool is_task =
        has_algorithm(signature, facts_.ranks) || !transfers_of(call, facts_.rank, facts_.ranks).empty();
    origin.event_mask = is_task ? read_activation_mask() : 0;
    if (version() < 5 || (origin.event_mask & needs_group_api) == 0) return;

    if (open_group_event.functions == nullptr) {
        open_group_event = {&functions(),
                            start(plugin::group_api_event, nullptr, plugin::GroupApi{origin.is_captured, depth})};
        if (open_group_event.handle != nullptr)
            functions().record_state(open_group_event.handle, plugin::group_start_returned, nullptr);
    }
    if (is_transfer(signature) && (origin.event_mask & (plugin::p2p_api_event | needs_p2p)) != 0) {
        origin.api_event = start(plugin::p2p_api_event, open_group_event.handle,
                                 plugin::P2pApi{nccl_name(signature.kind), signature.count, nccl_name(signature.type),
                                                origin.stream, origin.is_captured});
    } else if (!is_transfer(signature) && (origin.event_mask & (plugin::coll_api_event | needs_coll)) != 0) {
        origin.api_event = start(plugin::coll_api_event, open_group_event.handle,
                                 plugin::CollApi{nccl_name(signature.kind), signature.count, nccl_name(signature.type),
                                                 std::max(signature.root, 0), origin.stream, origin.is_captured});
    }
    stop(origin.api_event);
}

void Profiler::group_is_ending() {
    const auto [functions, handle] = open_group_event;
    if (handle != nullptr) functions->record_state(handle, plugin::group_end_called, nullptr);
}

void Profiler::group_has_ended() {
    const auto [functions, handle] = std::exchange(open_group_event, {});
    if (handle != nullptr) functions->stop(handle);
}

void Profiler::launched(std::span<QueuedCall> group, bool has_live_graph) {
    if (version() == 0) return;
    Origin& origin = group.front().call.origin;
    if (version() >= 5 && (origin.event_mask & plugin::kernel_launch_event) != 0)
        stop(start(plugin::kernel_launch_event, open_group_event.handle, origin.stream));

    // The events fire where NCCL starts the work of its proxy thread. Under graphs that is in a host function on a
    // stream, which NCCL adds only if there is such work.
    const bool has_proxy_work =
        uses_network_ || (nccl_version() >= 22600 && (origin.event_mask & plugin::kernel_channel_event) != 0);
    const bool is_under_graphs = origin.is_captured || (has_live_graph && nccl_version() < 22700);
    origin.fires_on_stream = is_under_graphs && has_proxy_work;
    const bool is_lost = nccl_version() < 22400 ? is_under_graphs : origin.is_captured && nccl_version() < 22700;
    if (!origin.fires_on_stream && !is_lost) fire(group);
}

void Profiler::reached(std::span<const QueuedCall> group) {
    if (group.front().call.origin.fires_on_stream) fire(group);
}

void Profiler::fire(std::span<const QueuedCall> group) {
    const int present_mask = read_activation_mask();
    const auto mask_of = [&](const Call& call) {
        const bool is_task = call.signature.choice.is_made() || !transfers_of(call, facts_.rank, facts_.ranks).empty();
        if (!is_task) return 0;
        return nccl_version() >= 22600 ? call.origin.event_mask : present_mask;
    };
    int group_mask = 0;
    for (const QueuedCall& queued : group) {
        if (group_mask == 0) group_mask = mask_of(queued.call);
    }
    void* const group_handle = (group_mask & needs_group) != 0 ? start(plugin::group_event, nullptr, 0) : nullptr;

    std::vector<void*> handles;
    for (const QueuedCall& queued : group) {
        const Call& call = queued.call;
        const int mask = group_handle != nullptr || nccl_version() >= 22800 ? mask_of(call) : 0;
        if (call.signature.choice.is_made()) {
            if ((mask & needs_coll) != 0) handles.push_back(start_collective(call, group_handle));
            if (!call.origin.is_captured || (mask & plugin::kernel_channel_event) != 0)
                ++sequence_[nccl_function(call.signature.kind)];
        } else if ((mask & needs_p2p) != 0) {
            for (const auto& [direction, peer] : transfers_of(call, facts_.rank, facts_.ranks))
                handles.push_back(start_transfer(call, direction, peer, group_handle));
        }
    }
    for (void* const handle : handles) stop(handle);
    stop(group_handle);
}

void* Profiler::start_collective(const Call& call, void* group) const {
    constexpr std::uint8_t warps = 16;
    const auto byte = [](auto number) { return static_cast<std::uint8_t>(number); };
    const Signature& signature = call.signature;
    const auto [algorithm, protocol, used_channels] = signature.choice;
    const plugin::CommunicatorName communicator{nullptr, nccl_version() < 22700 ? facts_.id : 0};
    const Type type = type_in_nccl(signature);
    const plugin::CollArguments arguments{
        sequence_[nccl_function(signature.kind)], nccl_name(signature.kind),   call.origin.send, call.origin.recv,
        signature.chunk_bytes() / size_of(type),  std::max(signature.root, 0), nccl_name(type)};
    const plugin::CollChoice choice{byte(nccl_version() >= 22700 ? used_channels : call.most_channels), warps,
                                    nccl_name(algorithm), nccl_name(protocol)};
    trace("ncclProfilerEvent rank={}", facts_.rank);
    switch (version()) {
        case 1:
            return start(plugin::coll_event, group,
                         plugin::CollV1{communicator, arguments.sequence, byte(nccl_function(signature.kind)),
                                        arguments.send, arguments.recv, arguments.count, arguments.root, byte(type), 0,
                                        0, choice.channels, warps, byte(algorithm), byte(protocol), 0, 0});
        case 2: return start(plugin::coll_event, group, plugin::CollV2{communicator, arguments, 0, choice});
        case 3: return start(plugin::coll_event, group, plugin::CollV3{communicator, arguments, choice});
        case 4: return start(plugin::coll_event, group, plugin::CollV4{arguments, choice, nullptr});
        default: return start(plugin::coll_event, call.origin.api_event, plugin::CollV4{arguments, choice, group});
    }
}

void* Profiler::start_transfer(const Call& call, Kind direction, int peer, void* group) const {
    const Signature& signature = call.signature;
    void* const buffer = direction == Kind::send ? const_cast<void*>(call.origin.send) : call.origin.recv;
    const plugin::CommunicatorName communicator{nullptr, nccl_version() < 22700 ? facts_.id : 0};
    const plugin::P2pV4 details{
        nccl_name(direction), buffer, nccl_name(signature.type), signature.count, peer, 1, group};
    if (version() >= 4) return start(plugin::p2p_event, version() >= 5 ? call.origin.api_event : group, details);
    if (version() >= 2) return start(plugin::p2p_event, group, plugin::P2pV2{communicator, details});
    return start(plugin::p2p_event, group,
                 plugin::P2pV1{communicator, static_cast<std::uint8_t>(nccl_function(direction)), buffer,
                               static_cast<std::uint8_t>(signature.type), signature.count, peer});
}

}  // namespace fake_gpu
