#include "backends/nccl/nccl_operation.hpp"

namespace rollcall {
namespace {

ncclRedOp_t nccl_op(ReduceOp op) {
    switch (op) {
        case ReduceOp::prod: return ncclProd;
        case ReduceOp::max: return ncclMax;
        case ReduceOp::min: return ncclMin;
        case ReduceOp::avg: return ncclAvg;
        default: return ncclSum;
    }
}

bool has_routine(const NcclLibrary& nccl, Routine routine) {
    switch (routine) {
        case Routine::none:
        case Routine::alltoallv: return false;
        case Routine::alltoall:
        case Routine::gather:
        case Routine::scatter: return nccl.has_alltoall_gather_scatter();
        default: return true;
    }
}

class NcclOperation final : public Operation {
public:
    NcclOperation(const NcclLibrary& nccl, std::span<const Member> members, const Call& call)
        : nccl_(nccl),
          call_(call),
          type_(NcclLibrary::type(call.type)),
          by_routine_(has_routine(nccl, call.collective->routine)),
          sole_rank_(sole_rank(members)) {
        for (const Member& member : members) {
            const int rank = member.device->rank();
            Part& part =
                parts_.emplace_back(Part{member.device.get(), member.comm, layout_of(call, rank), nccl_op(call.op)});
            if (!by_routine_) part.rounds = messages_of(call, rank);
            if (call.op != ReduceOp::mulsum) continue;
            std::uint64_t scalar = kernels::mulsum_scalar_bits(call.type, rank);
            nccl.check(nccl.red_op_create_pre_mul_sum(&part.op, &scalar, type_, ncclScalarHostImmediate, part.comm),
                       "ncclRedOpCreatePreMulSum", rank);
        }
    }

    ~NcclOperation() override {
        if (call_.op != ReduceOp::mulsum) return;
        for (const Part& part : parts_) nccl_.red_op_destroy(part.op, part.comm);
    }

    NcclOperation(const NcclOperation&) = delete;
    NcclOperation& operator=(const NcclOperation&) = delete;

    void enqueue(std::span<const Buffers> buffers) override {
        for (std::size_t i = 0; i < parts_.size(); ++i) {
            const auto& copy = parts_[i].layout.copy;
            if (copy) parts_[i].device->copy(copy->to.in(buffers[i]), copy->from.in(buffers[i]), copy->bytes);
        }
        if (by_routine_ && parts_.size() == 1) return call_routine(parts_[0], buffers[0]);
        if (by_routine_) return in_group([&](std::size_t i) { call_routine(parts_[i], buffers[i]); });

        // A group for each round: within one, NCCL keeps no order between peers.
        for (std::size_t round = 0; round < parts_[0].rounds.size(); ++round) {
            in_group([&](std::size_t i) { exchange(parts_[i], parts_[i].rounds[round], buffers[i]); });
        }
    }

private:
    struct Part {
        const Device* device;
        ncclComm_t comm;
        Layout layout;
        ncclRedOp_t op;
        std::vector<std::vector<Message>> rounds;
    };

    template <class CallFor>
    void in_group(const CallFor& call_for) const {
        nccl_.check(nccl_.group_start(), "ncclGroupStart", sole_rank_);
        for (std::size_t i = 0; i < parts_.size(); ++i) call_for(i);
        nccl_.check(nccl_.group_end(), "ncclGroupEnd", sole_rank_);
    }

    void call_routine(const Part& part, const Buffers& buffers) const {
        const auto invoke = [&](auto function, std::string_view name, auto... extra) {
            nccl_.check(function(part.layout.send.in(buffers), part.layout.output.in(buffers), call_.count, type_,
                                 extra..., part.comm, part.device->stream()),
                        name, part.device->rank());
        };
        switch (call_.collective->routine) {
            case Routine::allreduce: return invoke(nccl_.all_reduce, "ncclAllReduce", part.op);
            case Routine::allgather: return invoke(nccl_.all_gather, "ncclAllGather");
            case Routine::reducescatter: return invoke(nccl_.reduce_scatter, "ncclReduceScatter", part.op);
            case Routine::broadcast: return invoke(nccl_.broadcast, "ncclBroadcast", call_.root);
            case Routine::reduce: return invoke(nccl_.reduce, "ncclReduce", part.op, call_.root);
            case Routine::alltoall: return invoke(nccl_.all_to_all, "ncclAlltoAll");
            case Routine::gather: return invoke(nccl_.gather, "ncclGather", call_.root);
            case Routine::scatter: return invoke(nccl_.scatter, "ncclScatter", call_.root);
            case Routine::alltoallv:
            case Routine::none: return;
        }
    }

    void exchange(const Part& part, const std::vector<Message>& round, const Buffers& buffers) const {
        for (const Message& message : round) {
            const auto invoke = [&](auto function, std::string_view name) {
                nccl_.check(function(message.address.in(buffers), message.count, type_, message.peer, part.comm,
                                     part.device->stream()),
                            name, part.device->rank());
            };
            if (message.direction == Direction::send) {
                invoke(nccl_.send, "ncclSend");
            } else {
                invoke(nccl_.recv, "ncclRecv");
            }
        }
    }

    const NcclLibrary& nccl_;
    Call call_;
    ncclDataType_t type_;
    bool by_routine_;
    int sole_rank_;
    std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Operation> prepare_nccl_operation(const NcclLibrary& nccl, std::span<const Member> members,
                                                  const Call& call) {
    return std::make_unique<NcclOperation>(nccl, members, call);
}

}  // namespace rollcall
