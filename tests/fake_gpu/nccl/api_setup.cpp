// NCCL's functions for communicators and groups.

#include <cstring>

#include "common/handles.hpp"
#include "nccl/group.hpp"

using namespace fake_gpu;

namespace {

ncclResult_t close_with(const char* function, ncclComm_t comm, void (Communicator::*close)()) {
    return nccl_call(function, [&] {
        if (comm == nullptr) return;
        require(!Group::open(), ncclInvalidUsage, "a group is still open");
        const auto communicator = handles<Communicator>().take(comm);
        trace("{} rank={}", function, communicator->rank());
        std::invoke(close, communicator);
    });
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    return nccl_call(__func__, [&] {
        trace("ncclGetUniqueId");
        const Meeting meeting = open_meeting();
        *id = {};
        std::memcpy(id->internal, &meeting, sizeof meeting);
    });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
    return Group::within(__func__, [&](Group& group) {
        *comm = nullptr;
        Meeting meeting;
        std::memcpy(&meeting, id.internal, sizeof meeting);
        const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
        require(meeting.mark == Meeting::expected_mark, ncclInvalidArgument, "the id is not from ncclGetUniqueId");
        require(rank >= 0 && rank < ranks, ncclInvalidArgument, "there is no rank {} among {}", rank, ranks);
        require(config == nullptr || config->magic == defaults.magic, ncclInvalidArgument,
                "the configuration did not start as NCCL_CONFIG_INITIALIZER");

        const auto communicator = std::make_shared<Communicator>(meeting, rank, ranks);
        trace("ncclCommInitRankConfig rank={} ranks={} device={} blocking={}", rank, ranks, communicator->device(),
              config != nullptr && config->blocking == 0 ? 0 : 1);
        group.add(communicator, comm);
    });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return close_with(__func__, comm, &Communicator::destroy); }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return close_with(__func__, comm, &Communicator::abort); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
    return nccl_call(__func__, [&] { *error = handles<Communicator>().at(comm)->async_error(); });
}

ncclResult_t ncclGroupStart() {
    trace("ncclGroupStart");
    Group::start();
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    trace("ncclGroupEnd");
    return Group::end(__func__);
}
