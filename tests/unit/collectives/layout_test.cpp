#include "collectives/layout.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <deque>
#include <map>

#include "kernels/host.hpp"

namespace rollcall {
namespace {

Call call_of(const Collective& collective, int ranks, DataType type, std::uint64_t bytes, bool in_place = false) {
    const int root = collective.root == Root::none ? -1 : ranks - 1;
    return {&collective, ranks, type, ReduceOp::none, root, count_for(collective, ranks, type, bytes), in_place};
}

TEST(Layout, AChunkIsRoundedDownTo16Bytes) {
    struct Case {
        const char* name;
        int ranks;
        std::uint64_t asked, bytes, count;
    };
    for (const Case& each : {Case{"allreduce", 3, 1001, 1000, 500},
                             {"allgather", 3, 1000, 960, 160},
                             {"reducescatter", 3, 2500, 2496, 416},
                             {"hypercube", 4, 4000, 3968, 496},
                             {"alltoallv", 4, 4096, 672 + 1360 + 2048, 512},
                             {"gather", 8, 8, 0, 0}}) {
        const Call call = call_of(collective_named(each.name), each.ranks, DataType::half, each.asked);
        EXPECT_EQ(bytes_of(call), each.bytes) << each.name;
        EXPECT_EQ(call.count, each.count) << each.name;
    }
}

TEST(Layout, BusFactorsAreThoseOfNcclTests) {
    std::map<std::string_view, double> factors;
    for (const Collective* collective : all_collectives()) factors[collective->name] = collective->bus_factor(4);

    EXPECT_EQ(factors, (decltype(factors){{"allreduce", 1.5},
                                          {"allgather", 0.75},
                                          {"reducescatter", 0.75},
                                          {"broadcast", 1},
                                          {"reduce", 1},
                                          {"alltoall", 0.75},
                                          {"alltoallv", 0.75},
                                          {"gather", 0.75},
                                          {"scatter", 0.75},
                                          {"sendrecv", 1},
                                          {"hypercube", 1}}));
    EXPECT_EQ(collective_named("hypercube").alg_factor(4), 0.75);
}

TEST(Layout, InPlaceNeedsOnlyTheLargerBufferUnlessItIsStaged) {
    const auto in_place = [](const char* name) {
        return buffer_bytes(call_of(collective_named(name), 4, DataType::int8, 1024, true));
    };

    EXPECT_EQ(in_place("allreduce"), (BufferBytes{0, 1024}));
    EXPECT_EQ(in_place("reducescatter"), (BufferBytes{1024, 0}));
    EXPECT_EQ(in_place("alltoall"), (BufferBytes{1024, 1024}));
}

/// All ranks of a call in one process, with their messages passed through queues.
class Simulation {
public:
    explicit Simulation(const Call& call)
        : call_(call), pattern_(kernels::make_pattern(call.type, call.op, call.ranks, 1)) {
        for (int rank = 0; rank < call.ranks; ++rank) {
            const BufferBytes bytes = buffer_bytes(call);
            const Buffers buffers = buffers_.emplace_back(
                Buffers{memory_.emplace_back(bytes[0] + 1).data(), memory_.emplace_back(bytes[1] + 1).data()});
            const Layout layout = layout_of(call, rank);
            kernels::fill(pattern_, {layout.input.in(buffers), call.collective->input(call), {rank, 0, 0}},
                          kernels::FillMode::value);
            if (layout.copy)
                std::memcpy(layout.copy->to.in(buffers), layout.copy->from.in(buffers), layout.copy->bytes);
        }
    }

    void run() {
        for (std::size_t round = 0; round < messages_of(call_, 0).size(); ++round) {
            for (int rank = 0; rank < call_.ranks; ++rank) pass(rank, round, Direction::send);
            for (int rank = 0; rank < call_.ranks; ++rank) pass(rank, round, Direction::receive);
            for (const auto& [ends, bytes] : in_flight_)
                ADD_FAILURE() << "nobody receives what " << ends.first << " sends";
        }
    }

    std::uint64_t wrong_elements() {
        kernels::MismatchCount mismatch_count;
        for (int rank = 0; rank < call_.ranks; ++rank) {
            for (const Segment& segment : expected_output(call_, rank)) {
                std::byte* const data = layout_of(call_, rank).output.in(buffers_[rank]) + segment.offset;
                kernels::verify(pattern_, {data, segment.count, segment.origin}, 0, mismatch_count);
            }
        }
        return mismatch_count.wrong;
    }

private:
    void pass(int rank, std::size_t round, Direction direction) {
        const auto rounds = messages_of(call_, rank);
        for (const Message& message : rounds[round]) {
            std::byte* const data = message.address.in(buffers_[rank]);
            if (message.direction != direction) continue;
            if (direction == Direction::send) {
                in_flight_[{rank, message.peer}].assign(data, data + message.count);
                continue;
            }
            const auto sent = in_flight_.extract({message.peer, rank});
            ASSERT_TRUE(sent && sent.mapped().size() == message.count);
            std::memcpy(data, sent.mapped().data(), message.count);
        }
    }

    Call call_;
    kernels::Pattern pattern_;
    std::deque<std::vector<std::byte>> memory_;
    std::vector<Buffers> buffers_;
    std::map<std::pair<int, int>, std::vector<std::byte>> in_flight_;
};

TEST(Layout, SendsAndReceivesPairUpAndGiveTheExpectedOutput) {
    for (const Collective* collective : all_collectives()) {
        for (int ranks = 1; collective->rounds != nullptr && ranks <= 16; ++ranks) {
            if (collective->needs_power_of_two && !std::has_single_bit(static_cast<unsigned>(ranks))) continue;
            for (const bool in_place : {false, true}) {
                SCOPED_TRACE(fmt::format("{} on {} ranks, in place: {}", collective->name, ranks, in_place));
                Simulation simulation(call_of(*collective, ranks, DataType::uint8, 1000, in_place));
                EXPECT_TRUE(ranks == 1 || simulation.wrong_elements() > 0);
                simulation.run();
                EXPECT_EQ(simulation.wrong_elements(), 0U);
            }
        }
    }
}

}  // namespace
}  // namespace rollcall
