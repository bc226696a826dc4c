// Every collective passes through rank 0, a piece of each chunk at a time. That costs two messages a rank, where a real
// ring would cost two for each pair of ranks, and it is messages that are slow when ranks outnumber cores.

#include "nccl/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "nccl/arithmetic.hpp"

namespace fake_gpu {
namespace {

using Buffer = std::vector<std::byte>;

constexpr int hub = 0;

/// The same range of every chunk. All of it is read before any is written, which is what makes in-place calls work.
struct Piece {
    std::size_t offset;
    std::size_t bytes;
};

std::size_t piece_bytes(const Signature& signature, int ranks) {
    constexpr std::size_t message_bytes = 256 << 10;
    const std::size_t chunks =
        std::max(signature.input_chunks(signature.root, ranks), signature.output_chunks(signature.root, ranks));
    return std::max<std::size_t>(message_bytes / chunks / sizeof(Scalar), 1) * sizeof(Scalar);
}

void pack(const Call& call, Piece piece, std::size_t chunks, Buffer& packed) {
    packed.resize(chunks * piece.bytes);
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
        std::copy_n(call.input.data() + chunk * call.signature.chunk_bytes() + piece.offset, piece.bytes,
                    packed.data() + chunk * piece.bytes);
    }
}

void unpack(const Call& call, Piece piece, std::span<const std::byte> packed) {
    for (std::size_t chunk = 0; chunk * piece.bytes < packed.size(); ++chunk) {
        std::copy_n(packed.data() + chunk * piece.bytes, piece.bytes,
                    call.output.data() + chunk * call.signature.chunk_bytes() + piece.offset);
    }
}

/// Rank 0's work: it collects each rank's piece, and works out and returns each rank's result.
class Hub {
public:
    Hub(const Mesh& mesh, const Call& call)
        : mesh_(mesh), call_(call), ranks_(mesh.ranks()), inputs_(ranks_), outputs_(ranks_), weights_(ranks_) {}

    void serve(Piece piece) {
        collect(piece);
        const auto kind = call_.signature.kind;
        const bool alike = kind == Kind::allreduce || kind == Kind::allgather || kind == Kind::broadcast;
        std::vector<Message> replies;
        for (int rank = 0; rank < ranks_; ++rank) {
            if (rank == hub || !alike) work_out(rank, piece);
            if (rank != hub) replies.push_back({Direction::out, rank, {call_.signature}, outputs_[alike ? hub : rank]});
        }
        mesh_.exchange(replies);
        unpack(call_, piece, outputs_[hub]);
    }

private:
    void collect(Piece piece) {
        pack(call_, piece, call_.signature.input_chunks(hub, ranks_), inputs_[hub]);
        prepare(call_, ranks_, inputs_[hub]);
        weights_[hub] = call_.weight;

        std::vector<Message> requests;
        for (int rank = hub + 1; rank < ranks_; ++rank) {
            inputs_[rank].resize(call_.signature.input_chunks(rank, ranks_) * piece.bytes);
            requests.push_back({Direction::in, rank, {call_.signature}, inputs_[rank]});
        }
        mesh_.exchange(requests);
        for (const auto& request : requests) weights_[request.peer] = request.header.weight;
    }

    void work_out(int rank, Piece piece) {
        const Signature& signature = call_.signature;
        const std::size_t chunks = signature.output_chunks(rank, ranks_);
        outputs_[rank].resize(chunks * piece.bytes);
        if (outputs_[rank].empty()) return;

        // An input with a chunk for each rank gives this rank its own.
        const std::size_t input_offset = signature.input_chunks(signature.root, ranks_) > 1 ? rank * piece.bytes : 0;
        if (signature.op != Op::none) return reduce(rank, piece, input_offset);
        const bool from_root = signature.kind == Kind::broadcast || signature.kind == Kind::scatter;
        for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
            std::copy_n(inputs_[from_root ? signature.root : chunk].data() + input_offset, piece.bytes,
                        outputs_[rank].data() + chunk * piece.bytes);
        }
    }

    /// As in a ring, a range ends at the rank that owns it, and an allreduce gives each rank a share to own.
    void reduce(int rank, Piece piece, std::size_t input_offset) {
        const Signature& signature = call_.signature;
        const std::size_t share = (signature.count + ranks_ - 1) / ranks_ * size_of(signature.type);
        const std::size_t end = piece.offset + piece.bytes;
        std::set<std::size_t> cuts{end};
        for (int other = 0; other < ranks_; ++other) {
            cuts.insert({other * share, weights_[other].begin, weights_[other].end});
        }
        for (std::size_t begin = piece.offset; begin < end;) {
            const std::size_t cut = *cuts.upper_bound(begin);
            const int owner = signature.kind == Kind::allreduce ? static_cast<int>(begin / share) : rank;
            const std::size_t at = begin - piece.offset;
            go_round(owner, begin, input_offset + at, std::span(outputs_[rank]).subspan(at, cut - begin));
            begin = cut;
        }
        conclude(signature, ranks_, outputs_[rank]);
    }

    void go_round(int owner, std::size_t chunk_offset, std::size_t input_offset, std::span<std::byte> result) const {
        bool started = false;
        for (int step = 1; step <= ranks_; ++step) {
            const int rank = (owner + step) % ranks_;
            const Weight& weight = weights_[rank];
            const std::byte* contribution = inputs_[rank].data() + input_offset;
            const bool weighted = weight.begin <= chunk_offset && chunk_offset < weight.end;
            for (std::uint64_t time = 0; time < (weighted ? weight.times : 1); ++time) {
                if (std::exchange(started, true)) {
                    combine(call_.signature, result, contribution);
                } else {
                    std::memcpy(result.data(), contribution, result.size());
                }
            }
        }
        if (!started) std::ranges::fill(result, std::byte{});
    }

    const Mesh& mesh_;
    const Call& call_;
    int ranks_;
    std::vector<Buffer> inputs_;
    std::vector<Buffer> outputs_;
    std::vector<Weight> weights_;
};

/// The work of every other rank.
class Spoke {
public:
    Spoke(const Mesh& mesh, const Call& call) : mesh_(mesh), call_(call) {}

    void serve(Piece piece) {
        const Signature& signature = call_.signature;
        pack(call_, piece, signature.input_chunks(mesh_.rank(), mesh_.ranks()), input_);
        prepare(call_, mesh_.ranks(), input_);
        output_.resize(signature.output_chunks(mesh_.rank(), mesh_.ranks()) * piece.bytes);
        Message messages[] = {{Direction::out, hub, {signature, call_.weight}, input_},
                              {Direction::in, hub, {signature}, output_}};
        mesh_.exchange(messages);
        unpack(call_, piece, output_);
    }

private:
    const Mesh& mesh_;
    const Call& call_;
    Buffer input_;
    Buffer output_;
};

template <class Role>
void run_as(const Mesh& mesh, const Call& call) {
    Role role(mesh, call);
    const std::size_t total = call.signature.chunk_bytes();
    const std::size_t step = piece_bytes(call.signature, mesh.ranks());
    std::size_t offset = 0;
    do {  // an empty call has a piece too, so that the ranks compare it
        role.serve({offset, std::min(step, total - offset)});
        offset += step;
    } while (offset < total);
}

}  // namespace

void run_collective(const Mesh& mesh, const Call& call) {
    if (mesh.rank() == hub) return run_as<Hub>(mesh, call);
    run_as<Spoke>(mesh, call);
}

void run_barrier(const Mesh& mesh, const Signature& signature) {
    const bool at_hub = mesh.rank() == hub;
    for (const bool arriving : {true, false}) {
        std::vector<Message> messages;
        for (int peer = 0; peer < mesh.ranks(); ++peer) {
            if (at_hub == (peer == hub)) continue;
            messages.push_back({at_hub == arriving ? Direction::in : Direction::out, peer, {signature}});
        }
        mesh.exchange(messages);
    }
}

void run_point_to_point(const Mesh& mesh, std::span<const Call> calls) {
    std::vector<Message> messages;
    std::vector<std::span<std::byte>> own_inputs;
    std::vector<std::span<std::byte>> own_outputs;
    for (const auto& call : calls) {
        const bool sending = call.signature.kind == Kind::send;
        const auto payload = sending ? call.input : call.output;
        Header header{call.signature};
        header.signature.kind = Kind::send;  // both ends must present the same signature
        if (call.peer == mesh.rank()) {
            (sending ? own_inputs : own_outputs).push_back(payload);
        } else {
            messages.push_back({sending ? Direction::out : Direction::in, call.peer, header, payload});
        }
    }
    for (std::size_t i = 0; i < own_inputs.size(); ++i) {
        std::copy_n(own_inputs[i].data(), own_inputs[i].size(), own_outputs[i].data());
    }
    mesh.exchange(messages);
}

}  // namespace fake_gpu
