#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/pattern.hpp"

// A Collective only describes its buffers and results; the loops that call it are in `measure`. Offsets and counts here
// are in elements.

namespace rollcall {

using kernels::Origin;

struct Collective;
struct Traffic;

/// The parameters of one call of a collective, which are the same on every rank.
struct Call {
    const Collective* collective;
    int ranks;
    DataType type;
    ReduceOp op;
    int root;             ///< -1 when the collective has none
    std::uint64_t count;  ///< the elements in a chunk, which is one rank's part of a buffer
    bool in_place;
    const Traffic* traffic = nullptr;  ///< for alltoallv; null for the default
};

/// How many elements a buffer holds.
using Extent = std::uint64_t (*)(const Call&);
inline std::uint64_t one_chunk(const Call& call) { return call.count; }
inline std::uint64_t chunk_per_rank(const Call& call) { return call.count * call.ranks; }

/// A part of a rank's output, and where it comes from.
struct Segment {
    std::uint64_t offset;
    std::uint64_t count;
    Origin origin;
};

enum class Direction { send, receive };
enum class Side { input, output };

struct Transfer {
    Direction direction;
    int peer;
    Side side;
    std::uint64_t offset;
    std::uint64_t count;
};

/// Transfers that run together. One round ends before the next begins.
using Round = std::vector<Transfer>;

/// The library routine that does the whole collective, where a back end has it.
enum class Routine {
    none,
    allreduce,
    allgather,
    reducescatter,
    broadcast,
    reduce,
    alltoall,
    alltoallv,
    gather,
    scatter
};

enum class Root { none, sends, receives };

struct Collective {
    std::string_view name;
    std::string_view summary;
    Routine routine = Routine::none;
    bool reduces = false;
    Root root = Root::none;
    Extent input = one_chunk;
    Extent output = one_chunk;

    /// algbw is the size times this factor, divided by the time.
    double (*alg_factor)(int ranks) = [](int) { return 1.0; };
    /// busbw is algbw times this factor.
    double (*bus_factor)(int ranks) = [](int) { return 1.0; };

    /// The expected content of a rank's output.
    std::vector<Segment> (*expect)(const Call& call, int rank) = nullptr;
    /// The same collective made of send and receive, for a back end that lacks the routine.
    std::vector<Round> (*rounds)(const Call& call, int rank) = nullptr;

    /// A rank's output would overwrite input that it has yet to send, so in place it first copies the input aside.
    bool stages_in_place = false;
    /// Its rounds begin with the rank's own chunk already in its output.
    bool keeps_own_chunk = false;
    bool needs_power_of_two = false;
    /// All ranks end with the same output, so their outputs can be compared to find the faulty rank.
    bool shares_output = false;
    /// What the table's op column says when nothing is reduced.
    std::string_view op_label = "none";
};

/// The share of a buffer that is not a rank's own chunk.
inline double all_but_own(int ranks) { return (ranks - 1.0) / ranks; }

/// Every rank's chunk, in rank order, each taken from `position` in that rank's input.
inline std::vector<Segment> chunk_of_each_rank(const Call& call, std::uint64_t position) {
    return {{0, chunk_per_rank(call), {0, position, call.count}}};
}

/// One chunk, taken from `position` in the input of `rank`.
inline std::vector<Segment> chunk_from(const Call& call, int rank, std::uint64_t position) {
    return {{0, call.count, {rank, position, 0}}};
}

std::span<const Collective* const> all_collectives();

/// Throws UsageError when there is none of that name.
const Collective& collective_named(std::string_view name);

}  // namespace rollcall
