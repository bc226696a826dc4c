#include <cstring>

#include "backends/mpi/mpi_operations.hpp"
#include "backends/mpi/mpi_types.hpp"
#include "control/mpi_check.hpp"
#include "kernels/host_reduce.hpp"

namespace rollcall {
namespace {

/// Mulsum scales its input into scratch memory one piece at a time, so that it needs no third full-size buffer.
constexpr std::uint64_t mulsum_piece_bytes = 16 * MiB;

class MpiReduction final : public MpiOperation {
public:
    MpiReduction(const Call& call, const CommRank& comm_rank, MPI_Comm comm, HostEvents& events)
        : MpiOperation(events),
          call_(call),
          rank_(comm_rank.rank),
          member_(comm_rank.member),
          comm_(comm),
          layout_(layout_of(call, member_)),
          type_(mpi_type(call.type)),
          op_(call.type, call.op),
          chunk_bytes_(call.count * bytes_of(call.type)),
          piece_bytes_(call.op == ReduceOp::mulsum ? mulsum_piece_bytes : mpi_piece_bytes),
          pieces_(call.type, piece_bytes_),
          scratch_(call.op == ReduceOp::mulsum ? std::min(piece_bytes_, bytes_of(call)) : 0) {}

    void enqueue(std::span<const Buffers> all) override {
        for (const Buffers& buffers : all) call_once(layout_.send.in(buffers), layout_.output.in(buffers));
    }

private:
    void call_once(std::byte* input, std::byte* output) {
        switch (call_.collective->routine) {
            case Routine::allreduce: allreduce(input, output); break;
            case Routine::reduce: reduce(input, output, call_.root); break;
            default: reducescatter(input, output);
        }
        if (call_.op == ReduceOp::avg && (call_.root < 0 || call_.root == member_)) {
            step([&] { kernels::finish_average(call_.type, call_.ranks, output, call_.count); });
        }
    }

    /// What to give MPI as the send buffer, for a call whose result goes to `output`.
    const void* source(const std::byte* input, const std::byte* output, std::uint64_t count) {
        if (scratch_.empty()) return input == output ? MPI_IN_PLACE : input;
        step([&] { kernels::scale_for_mulsum(call_.type, member_, input, scratch_.data(), count); });
        return scratch_.data();
    }

    void allreduce(const std::byte* input, std::byte* output) {
        pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
            const void* const from = source(input + at, output + at, count);
            step([&] {
                check_mpi(MPI_Allreduce(from, output + at, count, type_, op_.get(), comm_), "MPI_Allreduce", rank_);
            });
        });
    }

    void reduce(const std::byte* input, std::byte* output, int root) {
        pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
            std::byte* const to = member_ == root ? output + at : nullptr;
            const void* const from = source(input + at, to, count);
            step([&] { check_mpi(MPI_Reduce(from, to, count, type_, op_.get(), root, comm_), "MPI_Reduce", rank_); });
        });
    }

    void reducescatter(std::byte* input, std::byte* output) {
        if (chunk_bytes_ * call_.ranks > piece_bytes_) {
            for (int owner = 0; owner < call_.ranks; ++owner) reduce(input + owner * chunk_bytes_, output, owner);
            return;
        }
        // In place, MPI leaves the result at the start of the buffer, and NCCL in the rank's own chunk.
        std::byte* const to = call_.in_place && scratch_.empty() ? input : output;
        const void* const from = source(input, to, call_.count * call_.ranks);
        step([&] {
            check_mpi(MPI_Reduce_scatter_block(from, to, static_cast<int>(call_.count), type_, op_.get(), comm_),
                      "MPI_Reduce_scatter_block", rank_);
            if (to != output) std::memcpy(output, to, chunk_bytes_);
        });
    }

    Call call_;
    int rank_;
    int member_;
    MPI_Comm comm_;
    Layout layout_;
    MPI_Datatype type_;
    MpiOp op_;
    std::uint64_t chunk_bytes_;
    std::uint64_t piece_bytes_;
    Pieces pieces_;
    std::vector<std::byte> scratch_;
};

}  // namespace

std::unique_ptr<Operation> prepare_mpi_reduction(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                 HostEvents& events) {
    return std::make_unique<MpiReduction>(call, comm_rank, comm, events);
}

}  // namespace rollcall
