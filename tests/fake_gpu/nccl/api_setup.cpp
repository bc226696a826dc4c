// NCCL's functions for communicators and groups.

#include <cstring>

#include "common/handles.hpp"
#include "common/settings.hpp"
#include "cuda/device.hpp"
#include "nccl/config.hpp"
#include "nccl/group.hpp"

using namespace fake_gpu;

namespace {

enum class CloseMode { destroy, abort };

ncclResult_t close_communicator(const char* function, ncclComm_t comm, CloseMode close_mode) {
    return nccl_call(function, [&] {
        if (comm == nullptr) return;
        require(!Group::open(), ncclInvalidUsage, "a group is still open");
        require_thread_not_capturing();
        const auto communicator = handles<Communicator>().at(comm);
        // NCCL would wait for the graph to be destroyed, even in an abort.
        require(!used_by_a_graph(*communicator), ncclInvalidUsage, "a graph that uses the communicator is still alive");
        const auto registrations = registrations_of(*communicator);
        require(close_mode == CloseMode::abort || registrations.empty(), ncclInvalidUsage,
                "memory is still registered with the communicator");
        for (const auto& registration : registrations) deregister(registration.get());
        handles<Communicator>().take(comm);
        trace("{} rank={}", function, communicator->rank());
        close_mode == CloseMode::abort ? communicator->abort() : communicator->destroy();
    });
}

int or_minus_one(int value) { return value == Config::unset ? -1 : value; }

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    return nccl_call(__func__, [&] {
        trace("ncclGetUniqueId fixed={:d}", setting("NCCL_COMM_ID").has_value());
        const RendezvousId rendezvous = open_meeting();
        *id = {};
        std::memcpy(id->internal, &rendezvous, sizeof rendezvous);
    });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
    return Group::within(__func__, [&](Group& group) {
        *comm = nullptr;
        RendezvousId rendezvous;
        std::memcpy(&rendezvous, id.internal, sizeof rendezvous);
        require(rendezvous.mark == RendezvousId::expected_mark, ncclInvalidArgument,
                "the id is not from ncclGetUniqueId");
        require(rank >= 0 && rank < ranks, ncclInvalidArgument, "there is no rank {} among {}", rank, ranks);
        require_thread_not_capturing();
        const Config settings = read_config(config);

        const auto communicator =
            std::make_shared<Communicator>(rendezvous, rank, ranks, CreationSite::next(current_device()));
        trace("ncclCommInitRankConfig rank={} ranks={} device={} blocking={:d} cta_policy={} nvlink_centric={}", rank,
              ranks, communicator->device(), settings.blocking != 0, or_minus_one(settings.cta_policy),
              or_minus_one(settings.nvlink_centric));
        group.add(communicator, comm);
    });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm, ncclConfig_t* config) {
    return Group::within(__func__, [&](Group& group) {
        *newcomm = nullptr;
        const auto parent = handles<Communicator>().at(comm);
        require(color >= 0 || color == NCCL_SPLIT_NOCOLOR, ncclInvalidArgument, "the color {} is negative", color);
        require_thread_not_capturing();
        read_config(config);
        trace("ncclCommSplit rank={} color={} key={}", parent->rank(), color, key);
        group.add(Split{parent, color, key, CreationSite::next(parent->device()), newcomm});
    });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
    return nccl_call(__func__, [&] { *count = handles<Communicator>().at(comm)->ranks(); });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return close_communicator(__func__, comm, CloseMode::destroy); }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return close_communicator(__func__, comm, CloseMode::abort); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
    return nccl_call(__func__, [&] { *error = handles<Communicator>().at(comm)->async_error(); });
}

ncclResult_t ncclGroupStart() {
    trace("ncclGroupStart captured={:d}", thread_is_capturing());
    Group::start();
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    trace("ncclGroupEnd captured={:d}", thread_is_capturing());
    return Group::end(__func__);
}
