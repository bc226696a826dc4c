#include <cstdint>
#include <numeric>

#include "clique.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Ints = Rows<int>;

/// The allreduce of one value a rank.
template <class T>
T reduced(ncclDataType_t type, ncclRedOp_t op, const std::vector<T>& values) {
    Rows<T> inputs;
    for (const T value : values) inputs.push_back({value});
    const auto outputs = Clique(static_cast<int>(values.size())).allreduce(inputs, type, op);
    EXPECT_THAT(outputs, Each(outputs.front()));
    return outputs.front().front();
}

TEST(Arithmetic, IntegersWrapAndKeepTheirSign) {
    EXPECT_EQ(reduced<std::int8_t>(ncclInt8, ncclSum, {100, 100}), -56);
    EXPECT_EQ(reduced<std::int32_t>(ncclInt32, ncclProd, {65536, 65537, -1}), -65536);
    EXPECT_EQ(reduced<std::int64_t>(ncclInt64, ncclSum, {INT64_MAX, 1}), INT64_MIN);
    EXPECT_EQ(reduced<std::int8_t>(ncclInt8, ncclMax, {-1, 1}), 1);
    EXPECT_EQ(reduced<std::uint8_t>(ncclUint8, ncclMax, {255, 1}), 255);
    EXPECT_EQ(reduced<std::uint64_t>(ncclUint64, ncclMin, {UINT64_MAX, 1}), 1U);
}

TEST(Arithmetic, AnIntegerAverageWrapsAndThenTruncatesTowardZero) {
    EXPECT_EQ(reduced<std::int8_t>(ncclInt8, ncclAvg, {100, 100, 0}), -18);
    EXPECT_EQ(reduced<std::uint32_t>(ncclUint32, ncclAvg, {UINT32_MAX, 0}), 0x7fffffffU);
}

TEST(Arithmetic, FloatsGoThroughEachOp) {
    EXPECT_EQ(reduced<double>(ncclDouble, ncclSum, {1, 0x1p-52}), 1 + 0x1p-52);
    EXPECT_EQ(reduced<float>(ncclFloat, ncclProd, {1.5, -4}), -6);
    EXPECT_EQ(reduced<std::uint16_t>(ncclHalf, ncclMin, {0xbc00, 0xc000, 0x3c00}), 0xc000);  // -1, -2, 1
    EXPECT_EQ(reduced<std::uint16_t>(ncclBfloat16, ncclMax, {0xbf80, 0xc000}), 0xbf80);      // -1, -2
    EXPECT_EQ(reduced<std::uint8_t>(e5m2, ncclSum, {0x3c, 0x40}), 0x42);                     // 1 + 2
    EXPECT_EQ(reduced<std::uint8_t>(e4m3, ncclSum, {0x7e, 0x7e}), 0x7e) << "448 must saturate";
}

TEST(Arithmetic, EachStepRoundsAndEachShareHasItsOwnOrder) {
    // In half, 2048 + 1 is 2048. Only the share that ends at rank 0 adds the ones first, and reaches 2050.
    constexpr std::uint16_t one = 0x3c00;
    constexpr std::uint16_t big = 0x6800;
    EXPECT_THAT(Clique(3).allreduce<std::uint16_t>({{big, big, big}, {one, one, one}, {one, one, one}}, ncclHalf),
                Each(ElementsAre(big + 1, big, big)));
}

TEST(Arithmetic, AFloatAverageScalesFirstByARoundedFactor) {
    EXPECT_EQ(reduced<std::uint8_t>(e4m3, ncclAvg, {0x44, 0, 0}), 0x38);  // 3 * 0.34375 rounds to 1
    EXPECT_EQ(reduced<std::uint8_t>(e4m3, ncclAvg, {0x3e, 0, 0}), 0x32);  // 1.75 gives 0.625, where 1/3 gives 0.5625
    EXPECT_EQ(reduced<std::uint16_t>(ncclHalf, ncclAvg, {0x7bff, 0x7bff}), 0x7bff);  // their sum would overflow
}

TEST(Arithmetic, EachRankHasItsOwnMulsumScalar) {
    const Clique clique(2);
    clique.load<float>({{3}, {5}});
    ok(clique.each([](const Rank& rank) {
        float scalar = rank.device == 0 ? 2 : -10;
        ncclRedOp_t op{};
        ok(ncclRedOpCreatePreMulSum(&op, &scalar, ncclFloat, ncclScalarHostImmediate, rank.comm));
        ok(rank.allreduce(1, ncclFloat, op));
        return ncclRedOpDestroy(op, rank.comm);
    }));
    EXPECT_THAT(clique.outputs<float>(1), Each(ElementsAre(-44)));
}

/// Three ranks, whose outputs start as zeros.
Ints after(std::size_t count, const std::function<ncclResult_t(const Rank&)>& call) {
    Clique clique(3);
    clique.load<int>({{1, 2, 3}, {10, 20, 30}, {100, 200, 300}});
    for (int rank = 0; rank < 3; ++rank) clique[rank].write(clique[rank].recv, std::vector<int>(count));
    ok(clique.each(call));
    return clique.outputs<int>(count);
}

TEST(Collectives, DeliverEachChunkToItsPlace) {
    EXPECT_EQ(after(3, [](auto& r) { return ncclAllGather(r.send, r.recv, 1, ncclInt, r.comm, r.stream); }),
              Ints(3, {1, 10, 100}));
    EXPECT_EQ(
        after(1, [](auto& r) { return ncclReduceScatter(r.send, r.recv, 1, ncclInt, ncclSum, r.comm, r.stream); }),
        (Ints{{111}, {222}, {333}}));
    EXPECT_EQ(after(3, [](auto& r) { return ncclAlltoAll(r.send, r.recv, 1, ncclInt, r.comm, r.stream); }),
              (Ints{{1, 10, 100}, {2, 20, 200}, {3, 30, 300}}));
}

TEST(Collectives, HonourTheRoot) {
    EXPECT_EQ(after(2, [](auto& r) { return ncclBroadcast(r.send, r.recv, 2, ncclInt, 1, r.comm, r.stream); }),
              Ints(3, {10, 20}));
    EXPECT_EQ(after(1, [](auto& r) { return ncclReduce(r.send, r.recv, 1, ncclInt, ncclSum, 2, r.comm, r.stream); }),
              (Ints{{0}, {0}, {111}}));
    EXPECT_EQ(after(3, [](auto& r) { return ncclGather(r.send, r.recv, 1, ncclInt, 1, r.comm, r.stream); }),
              (Ints{{0, 0, 0}, {1, 10, 100}, {0, 0, 0}}));
    EXPECT_EQ(after(1, [](auto& r) { return ncclScatter(r.send, r.recv, 1, ncclInt, 2, r.comm, r.stream); }),
              (Ints{{100}, {200}, {300}}));
}

TEST(Collectives, MayBeEmpty) {
    EXPECT_EQ(after(1, [](auto& r) { return ncclAllReduce(nullptr, nullptr, 0, ncclInt, ncclSum, r.comm, r.stream); }),
              Ints(3, {0}));
}

TEST(Collectives, WorkInPlaceOverManyPieces) {
    constexpr std::size_t chunk = 100'003;
    Clique clique(3, 3 * chunk * sizeof(int));
    std::vector<int> ramp(3 * chunk);
    std::iota(ramp.begin(), ramp.end(), 0);
    clique.load(Ints(3, ramp));
    ok(clique.each([&](const Rank& r) {
        char* own = r.send + r.device * chunk * sizeof(int);
        ok(ncclReduceScatter(r.send, own, chunk, ncclInt, ncclSum, r.comm, r.stream));
        ok(ncclAllGather(own, r.send, chunk, ncclInt, r.comm, r.stream));
        return ncclAllReduce(r.send, r.send, 3 * chunk, ncclInt, ncclSum, r.comm, r.stream);
    }));
    for (int& value : ramp) value *= 9;
    for (int rank = 0; rank < 3; ++rank) EXPECT_TRUE(clique[rank].read<int>(clique[rank].send, 3 * chunk) == ramp);
}

TEST(PointToPoint, ReachesEveryRankAndItself) {
    const auto all_to_all = [](const Rank& r) {
        for (int peer = 0; peer < 3; ++peer) {
            ok(ncclSend(r.send + peer * sizeof(int), 1, ncclInt, peer, r.comm, r.stream));
            ok(ncclRecv(r.recv + peer * sizeof(int), 1, ncclInt, peer, r.comm, r.stream));
        }
        return ncclSuccess;
    };
    EXPECT_EQ(after(3, all_to_all), (Ints{{1, 10, 100}, {2, 20, 200}, {3, 30, 300}}));
}

TEST(PointToPoint, SwapsMoreThanTheSocketsHold) {
    constexpr std::size_t bytes = 32 << 20;
    Clique clique(2, bytes);
    for (int rank = 0; rank < 2; ++rank) clique[rank].write<int>(clique[rank].send + bytes - 4, {rank + 5});
    ok(clique.each([](const Rank& r) {
        ok(ncclSend(r.send, bytes, ncclInt8, 1 - r.device, r.comm, r.stream));
        return ncclRecv(r.recv, bytes, ncclInt8, 1 - r.device, r.comm, r.stream);
    }));
    EXPECT_THAT(clique[0].read<int>(clique[0].recv + bytes - 4, 1), ElementsAre(6));
    EXPECT_THAT(clique[1].read<int>(clique[1].recv + bytes - 4, 1), ElementsAre(5));
}

TEST(Network, UsesTheNamedInterface) {
    const Setting network("FAKE_GPU_NETWORK", "1");
    const Setting loopback("NCCL_SOCKET_IFNAME", "lo");
    EXPECT_EQ(reduced<int>(ncclInt, ncclSum, {1, 2}), 3);
    const Setting absent("NCCL_SOCKET_IFNAME", "absent0");
    ncclUniqueId id;
    expect_refusal("absent0", [&] { return ncclGetUniqueId(&id); });
}

/// The second of two sums on two ranks. The first gives 1 2 3 4.
Ints second_sum(const std::string& fault) {
    const Setting setting("FAKE_NCCL_FAULT", fault);
    const Clique clique(2);
    clique.allreduce<int>({{1, 2, 3, 4}, {0, 0, 0, 0}});
    return clique.allreduce<int>({{10, 20, 30, 40}, {1, 2, 3, 4}});
}

TEST(Faults, HarmTheChosenStretchOfTheChosenRank) {
    const std::vector right{11, 22, 33, 44};
    EXPECT_EQ(second_sum("flip,rank=1,offset=4,bit=8"), (Ints{right, {11, 22 + 256, 33, 44}}));
    EXPECT_EQ(second_sum("drop,rank=0,after=1,offset=4,length=8"), (Ints{{11, 2, 3, 44}, right}));
    EXPECT_EQ(second_sum("stale,rank=1,offset=8"), (Ints{right, {11, 22, 3, 4}}));
    EXPECT_EQ(second_sum("swap,rank=1,offset=4,length=4"), (Ints{right, {11, 33, 22, 44}}));
    EXPECT_EQ(second_sum("swap,rank=1"), (Ints{right, {33, 44, 11, 22}}));
}

TEST(Faults, InAContributionReachEveryRank) {
    EXPECT_EQ(second_sum("omit,rank=1,offset=4,length=4"), Ints(2, {11, 20, 33, 44}));
    EXPECT_EQ(second_sum("double,rank=0,offset=12"), Ints(2, {11, 22, 33, 84}));
}

TEST(Faults, SpareTheCallsThatAreNotSelected) {
    for (const std::string selector :
         {"rank=2", "call=reduce", "op=max", "type=float", "bytes=8", "after=2", "times=1", "offset=16"}) {
        EXPECT_EQ(second_sum("flip," + selector), Ints(2, {11, 22, 33, 44})) << selector;
    }
    EXPECT_EQ(second_sum("flip,call=allreduce,op=sum,type=int32,bytes=16,after=1,times=1"), Ints(2, {10, 22, 33, 44}));
}

}  // namespace
}  // namespace fake_gpu::testing
