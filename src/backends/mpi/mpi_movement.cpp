#include <climits>
#include <cstring>

#include "backends/mpi/mpi_operations.hpp"
#include "backends/mpi/mpi_types.hpp"
#include "control/mpi_check.hpp"

namespace rollcall {
namespace {

/// One direction of MPI_Alltoallv, by peer.
struct CountsAndOffsets {
    std::vector<int> counts;
    std::vector<int> offsets;
};

CountsAndOffsets counts_and_offsets_of(const Call& call, int rank, Direction direction) {
    CountsAndOffsets result{std::vector<int>(call.ranks), std::vector<int>(call.ranks)};
    const std::vector<Round> rounds = call.collective->rounds(call, rank);
    for (const Transfer& transfer : rounds.front()) {
        if (transfer.direction != direction) continue;
        result.counts[transfer.peer] = static_cast<int>(transfer.count);
        result.offsets[transfer.peer] = static_cast<int>(transfer.offset);
    }
    return result;
}

/// The collectives that reduce nothing.
class MpiMovement final : public MpiOperation {
public:
    MpiMovement(const Call& call, const CommRank& comm_rank, MPI_Comm comm, HostEvents& events)
        : MpiOperation(events),
          call_(call),
          rank_(comm_rank.rank),
          member_(comm_rank.member),
          comm_(comm),
          layout_(layout_of(call, member_)),
          type_(mpi_type(call.type)),
          routine_(call.collective->routine) {
        if (bytes_of(call) / bytes_of(call.type) > INT_MAX && call.collective->rounds != nullptr)
            routine_ = Routine::none;
        if (routine_ == Routine::none) rounds_ = messages_of(call, member_);
        if (routine_ == Routine::alltoallv) {
            sent_ = counts_and_offsets_of(call, member_, Direction::send);
            received_ = counts_and_offsets_of(call, member_, Direction::receive);
        }
    }

    void enqueue(std::span<const Buffers> all) override {
        for (const Buffers& buffers : all) step([&] { move(buffers); });
    }

private:
    void move(const Buffers& buffers) {
        if (const auto& copy = layout_.copy) std::memcpy(copy->to.in(buffers), copy->from.in(buffers), copy->bytes);

        std::byte* const input = layout_.send.in(buffers);
        std::byte* const output = layout_.output.in(buffers);
        const int count = static_cast<int>(call_.count);
        const int root = call_.root;
        const bool in_place_here = call_.in_place && (root < 0 || root == member_);
        switch (routine_) {
            case Routine::broadcast: return broadcast(input, output);
            case Routine::allgather:
                return check(
                    MPI_Allgather(in_place_here ? MPI_IN_PLACE : input, count, type_, output, count, type_, comm_),
                    "MPI_Allgather");
            case Routine::alltoall:
                return check(MPI_Alltoall(input, count, type_, output, count, type_, comm_), "MPI_Alltoall");
            case Routine::alltoallv:
                return check(MPI_Alltoallv(input, sent_.counts.data(), sent_.offsets.data(), type_, output,
                                           received_.counts.data(), received_.offsets.data(), type_, comm_),
                             "MPI_Alltoallv");
            case Routine::gather:
                return check(
                    MPI_Gather(in_place_here ? MPI_IN_PLACE : input, count, type_, output, count, type_, root, comm_),
                    "MPI_Gather");
            case Routine::scatter:
                return check(
                    MPI_Scatter(input, count, type_, in_place_here ? MPI_IN_PLACE : output, count, type_, root, comm_),
                    "MPI_Scatter");
            default:
                for (const auto& round : rounds_) exchange(round, buffers);
        }
    }

    void check(int code, std::string_view call) const { check_mpi(code, call, rank_); }

    void broadcast(std::byte* input, std::byte* output) const {
        std::byte* const data = member_ == call_.root ? input : output;
        pieces_.for_each(call_.count, [&](std::uint64_t at, int count) {
            check(MPI_Bcast(data + at, count, type_, call_.root, comm_), "MPI_Bcast");
        });
        if (data != output) std::memcpy(output, data, call_.count * bytes_of(call_.type));
    }

    void exchange(const std::vector<Message>& round, const Buffers& buffers) {
        requests_.clear();
        for (const Message& message : round) {
            pieces_.for_each(message.count, [&](std::uint64_t at, int count) {
                std::byte* const data = message.address.in(buffers) + at;
                MPI_Request* const request = &requests_.emplace_back();
                if (message.direction == Direction::send) {
                    check(MPI_Isend(data, count, type_, message.peer, 0, comm_, request), "MPI_Isend");
                } else {
                    check(MPI_Irecv(data, count, type_, message.peer, 0, comm_, request), "MPI_Irecv");
                }
            });
        }
        check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
    }

    Call call_;
    Pieces pieces_{call_.type, mpi_piece_bytes};
    int rank_;
    int member_;
    MPI_Comm comm_;
    Layout layout_;
    MPI_Datatype type_;
    Routine routine_;
    CountsAndOffsets sent_;
    CountsAndOffsets received_;
    std::vector<std::vector<Message>> rounds_;
    std::vector<MPI_Request> requests_;
};

}  // namespace

std::unique_ptr<Operation> prepare_mpi_movement(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                HostEvents& events) {
    return std::make_unique<MpiMovement>(call, comm_rank, comm, events);
}

}  // namespace rollcall
