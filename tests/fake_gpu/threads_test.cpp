#include <atomic>
#include <latch>
#include <set>

#include "graph.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::ElementsAre;

/// What each device gets when one thread sums 2, 4, 6 and 8 in one group, over communicators of devices 0-1 and 2-3.
std::vector<int> sums_of_two_pairs() {
    ncclUniqueId ids[2];
    for (auto& id : ids) ok(ncclGetUniqueId(&id));
    std::deque<Rank> ranks;
    ok(ncclGroupStart());
    for (int device = 0; device < 4; ++device) {
        Rank& rank = ranks.emplace_back(device);
        rank.write<int>(rank.send, {2 * device + 2});
        ok(ncclCommInitRankConfig(&rank.comm, 2, ids[device / 2], device % 2, nullptr));
    }
    ok(ncclGroupEnd());
    ok(ncclGroupStart());
    for (const auto& rank : ranks) ok(rank.allreduce(1));
    ok(ncclGroupEnd());
    std::vector<int> sums;
    for (const auto& rank : ranks) {
        sums.push_back(rank.read<int>(rank.recv, 1).front());
        ok(ncclCommDestroy(rank.comm));
    }
    return sums;
}

TEST(Communicators, OfOneProcessShareAGroup) { EXPECT_THAT(sums_of_two_pairs(), ElementsAre(6, 6, 14, 14)); }

TEST(Communicators, AreToldApartByAFaultsPhysicalGpu) {
    const Setting visible("CUDA_VISIBLE_DEVICES", "7,6,5,4");
    const Setting by_rank("FAKE_NCCL_FAULT", "flip,rank=1");
    EXPECT_THAT(sums_of_two_pairs(), ElementsAre(6, 7, 14, 15));
    const Setting by_device("FAKE_NCCL_FAULT", "flip,device=4");
    EXPECT_THAT(sums_of_two_pairs(), ElementsAre(6, 6, 14, 15));
}

TEST(Threads, CreateDriveAndDestroyRanksAllAtOnce) {
    constexpr int ranks = 3;
    const Setting version("FAKE_NCCL_VERSION", "22809");
    const Setting memory("FAKE_NCCL_MEMORY", "1000");
    const Trace trace;
    ncclUniqueId ids[2];
    on_threads(2, [&](int index) { ok(ncclGetUniqueId(&ids[index])); });
    on_threads(2 * ranks, [&](int device) {
        Rank r(device);
        ok(ncclCommInitRankConfig(&r.comm, ranks, ids[device / ranks], device % ranks, nullptr));
        void* buffer = nullptr;
        ncclWindow_t window = nullptr;
        ok(ncclMemAlloc(&buffer, 4));
        ok(ncclCommWindowRegister(r.comm, buffer, 4, &window, 1));
        const auto sum = [&] { return ncclAllReduce(buffer, buffer, 1, ncclInt, ncclSum, r.comm, r.stream); };
        for (int round = 0; round < 20; ++round) {
            r.write<int>(buffer, {device + round});
            ok(sum());
            ok(Replay(r, sum).launch());
            EXPECT_THAT(r.read<int>(buffer, 1), ElementsAre(9 * (device / ranks * ranks + 1 + round)));
        }
        ok(ncclCommWindowDeregister(r.comm, window));
        ok(ncclMemFree(buffer));
        ok(ncclCommDestroy(r.comm));
    });
    EXPECT_EQ(trace.of("ncclAllReduce").size(), 2U * ranks * 40);
}

TEST(Threads, NeverTakeMoreMemoryThanThereIs) {
    constexpr int count = 8;
    const Setting total("FAKE_GPU_MEMORY", "3000000");
    std::latch ready(count);
    std::latch tried(count);
    std::atomic<int> served = 0;
    on_threads(count, [&](int) {
        void* pointer = nullptr;
        ready.arrive_and_wait();
        if (cudaMalloc(&pointer, 1'000'000) == cudaSuccess) ++served;
        tried.arrive_and_wait();
        ok(cudaFree(pointer));
    });
    EXPECT_EQ(served, 3);
}

TEST(Threads, KeepANumberOfTheirOwnInTheTrace) {
    const Trace trace;
    const auto allocate_twice = [](int) { const Gpu gpu(0); };
    for (int i = 0; i < 2; ++i) on_threads(1, allocate_twice);
    allocate_twice(0);
    const auto lines = trace.of("cudaMalloc");
    ASSERT_EQ(lines.size(), 6U);
    for (const int first : {0, 2, 4}) EXPECT_EQ(lines[first], lines[first + 1]);
    EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), 3U);
    EXPECT_THAT(lines.back(), ::testing::EndsWith(" thread=0"));
}

}  // namespace
}  // namespace fake_gpu::testing
