#include <climits>
#include <cstring>

#include "backends/mpi/mpi_operations.hpp"
#include "backends/mpi/mpi_types.hpp"
#include "control/mpi_check.hpp"
#include "kernels/host_reduce.hpp"

namespace rollcall {
namespace {

/// Any collective, made of MPI's non-blocking calls. As on a GPU, a call starts when its stream reaches it.
class MpiNonblocking final : public Operation {
public:
    MpiNonblocking(const Call& call, const CommRank& comm_rank, MPI_Comm comm, HostStream& stream)
        : call_(call),
          own_(comm_rank),
          comm_(comm),
          stream_(stream),
          layout_(layout_of(call, own_.member)),
          type_(mpi_type(call.type)),
          op_(call.type, call.op),
          scaled_(call.op == ReduceOp::mulsum ? bytes_of(call) : 0) {
        const Routine routine = call.collective->routine;
        const bool has_routine = routine == Routine::allgather || routine == Routine::alltoall;
        uses_rounds_ = call.collective->rounds != nullptr && (!has_routine || bytes_of(call) > INT_MAX);
        if (uses_rounds_) rounds_ = messages_of(call, own_.member);
    }

    void enqueue(std::span<const Buffers> all) override {
        for (const Buffers& buffers : all) stream_.enqueue([this, buffers] { return advance(buffers); });
    }

private:
    /// Returns whether the call has ended. A library routine counts as one round.
    bool advance(const Buffers& buffers) {
        while (have_requests_ended()) {
            if (round_ == (uses_rounds_ ? rounds_.size() : 1)) {
                finish(buffers);
                round_ = 0;
                return true;
            }
            const auto& copy = layout_.copy;
            if (copy && round_ == 0) std::memcpy(copy->to.in(buffers), copy->from.in(buffers), copy->bytes);
            uses_rounds_ ? start_round(rounds_[round_], buffers) : start_routine(buffers);
            ++round_;
        }
        return false;
    }

    bool have_requests_ended() {
        if (requests_.empty()) return true;
        int have_ended = 0;
        check_mpi(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &have_ended, MPI_STATUSES_IGNORE),
                  "MPI_Testall", own_.rank);
        if (have_ended != 0) requests_.clear();
        return have_ended != 0;
    }

    void start(auto function, std::string_view name, auto... arguments) {
        check_mpi(function(arguments..., comm_, &requests_.emplace_back()), name, own_.rank);
    }

    void start_round(const std::vector<Message>& round, const Buffers& buffers) {
        for (const Message& message : round) {
            pieces_.for_each(message.count, [&](std::uint64_t at, int count) {
                std::byte* const data = message.address.in(buffers) + at;
                message.direction == Direction::send
                    ? start(MPI_Isend, "MPI_Isend", data, count, type_, message.peer, 0)
                    : start(MPI_Irecv, "MPI_Irecv", data, count, type_, message.peer, 0);
            });
        }
    }

    void start_routine(const Buffers& buffers) {
        std::byte* input = layout_.send.in(buffers);
        std::byte* const output = layout_.output.in(buffers);
        if (!scaled_.empty()) {
            kernels::scale_for_mulsum(call_.type, own_.member, input, scaled_.data(), call_.collective->input(call_));
            input = scaled_.data();
        }
        const int chunk = static_cast<int>(call_.count);
        switch (call_.collective->routine) {
            case Routine::allgather:
                return start(MPI_Iallgather, "MPI_Iallgather", input, chunk, type_, output, chunk, type_);
            case Routine::alltoall:
                return start(MPI_Ialltoall, "MPI_Ialltoall", input, chunk, type_, output, chunk, type_);
            case Routine::broadcast:
                return pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
                    start(MPI_Ibcast, "MPI_Ibcast", (is_root() ? input : output) + at, count, type_, call_.root);
                });
            case Routine::allreduce:
                return pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
                    start(MPI_Iallreduce, "MPI_Iallreduce", input + at, output + at, count, type_, op_.get());
                });
            case Routine::reduce: return start_reduce(input, output, call_.root);
            default: return start_reducescatter(input, output);
        }
    }

    void start_reduce(const std::byte* input, std::byte* output, int root) {
        pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
            std::byte* const to = own_.member == root ? output + at : nullptr;
            start(MPI_Ireduce, "MPI_Ireduce", input + at, to, count, type_, op_.get(), root);
        });
    }

    void start_reducescatter(const std::byte* input, std::byte* output) {
        if (bytes_of(call_) <= mpi_piece_bytes) {
            return start(MPI_Ireduce_scatter_block, "MPI_Ireduce_scatter_block", input, output,
                         static_cast<int>(call_.count), type_, op_.get());
        }
        for (int owner = 0; owner < call_.ranks; ++owner) start_reduce(input + owner * chunk_bytes(), output, owner);
    }

    void finish(const Buffers& buffers) const {
        std::byte* const output = layout_.output.in(buffers);
        if (call_.collective->routine == Routine::broadcast && is_root())
            std::memcpy(output, layout_.send.in(buffers), chunk_bytes());
        if (call_.op == ReduceOp::avg && (call_.root < 0 || is_root()))
            kernels::finish_average(call_.type, call_.ranks, output, call_.count);
    }

    bool is_root() const { return own_.member == call_.root; }
    std::uint64_t chunk_bytes() const { return call_.count * bytes_of(call_.type); }

    Call call_;
    CommRank own_;
    MPI_Comm comm_;
    HostStream& stream_;
    Layout layout_;
    MPI_Datatype type_;
    MpiOp op_;
    Pieces pieces_{call_.type, mpi_piece_bytes};
    std::vector<std::byte> scaled_;  ///< the input of a mulsum
    bool uses_rounds_ = false;
    std::vector<std::vector<Message>> rounds_;

    // These belong to the call that is running. The stream runs only one at a time.
    std::size_t round_ = 0;  ///< how many have been started
    std::vector<MPI_Request> requests_;
};

}  // namespace

std::unique_ptr<Operation> prepare_mpi_nonblocking(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                   HostStream& stream) {
    return std::make_unique<MpiNonblocking>(call, comm_rank, comm, stream);
}

}  // namespace rollcall
