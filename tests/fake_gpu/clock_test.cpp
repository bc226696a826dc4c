#include "graph.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ExitedWithCode;
using ::testing::FloatEq;

/// The milliseconds between events on either side of `work`, on each of the first `ranks` streams.
std::vector<float> times_of(Clique& clique, int ranks, const std::function<int()>& work) {
    Rows<cudaEvent_t> events(ranks);
    const auto mark = [&] {
        for (int rank = 0; rank < ranks; ++rank) {
            ok(cudaSetDevice(rank));
            ok(cudaEventCreate(&events[rank].emplace_back()));
            ok(cudaEventRecord(events[rank].back(), clique[rank].stream));
        }
    };
    mark();
    ok(work());
    mark();
    std::vector<float> times(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        ok(cudaStreamSynchronize(clique[rank].stream));
        ok(cudaEventElapsedTime(&times[rank], events[rank].front(), events[rank].back()));
        for (cudaEvent_t event : events[rank]) ok(cudaEventDestroy(event));
    }
    return times;
}

std::vector<float> times_of_a_sum(Clique& clique, int ranks) {
    return times_of(clique, ranks, [&] { return clique.each([](const Rank& rank) { return rank.allreduce(1); }); });
}

struct VirtualClock : ::testing::Test {
    Setting clock{"FAKE_GPU_VIRTUAL_CLOCK", "1"};
    Setting delay{"FAKE_NCCL_DELAY_US", "250"};
};

TEST_F(VirtualClock, AStreamThatWaitsForAnEventRunsAfterItAndTakesItsTime) {
    Clique clique(1);
    const Gpu other(0);
    cudaEvent_t event = nullptr;
    ok(cudaEventCreate(&event));
    const float waited_ms = time_ms(other, [&] {
        ok(cudaStreamWaitEvent(other.stream, event, 0));  // it has no record yet, so this waits for nothing
        ok(clique[0].allreduce(1));
        ok(cudaEventRecord(event, clique[0].stream));
        ok(cudaStreamWaitEvent(other.stream, event, 0));
        ok(clique[0].allreduce(1));
        ok(cudaEventRecord(event, clique[0].stream));
    });
    EXPECT_THAT(waited_ms, FloatEq(0.25F));
    ok(cudaStreamSynchronize(clique[0].stream));
    ok(cudaEventDestroy(event));
}

TEST_F(VirtualClock, AdvancesForEachCollectiveAndOnceForAGroupsSendsAndReceives) {
    Clique clique(2);
    const auto calls = [](const Rank& r) {
        ok(r.allreduce(1));
        ok(r.allreduce(1));
        ok(ncclSend(r.send, 1, ncclInt, 1 - r.device, r.comm, r.stream));
        return ncclRecv(r.recv, 1, ncclInt, 1 - r.device, r.comm, r.stream);
    };
    EXPECT_THAT(times_of(clique, 2, [&] { return clique.each(calls); }), ElementsAre(0.75F, 0.75F));
}

TEST_F(VirtualClock, StandsStillForOtherWork) {
    Clique clique(1);
    const auto set = [&] { return cudaMemsetAsync(clique[0].send, 0, 1024, clique[0].stream); };
    EXPECT_THAT(times_of(clique, 1, set), ElementsAre(0));
}

TEST_F(VirtualClock, PassesAnHourWithoutSleeping) {
    const Setting hour("FAKE_NCCL_DELAY_US", "3600000000");
    Clique clique(1);
    EXPECT_THAT(times_of_a_sum(clique, 1), ElementsAre(3.6e6F));
}

TEST_F(VirtualClock, HasAFigureForEachPhysicalGpu) {
    const Setting visible("CUDA_VISIBLE_DEVICES", "3,0,5");
    const Setting figures("FAKE_NCCL_DELAY_US", "100,400@3,0@5");
    Clique clique(3);
    EXPECT_THAT(times_of_a_sum(clique, 3), ElementsAre(FloatEq(0.4F), FloatEq(0.1F), 0));
}

TEST_F(VirtualClock, AddsASlowFaultToTheCallsThatItSelects) {
    const Setting fault("FAKE_NCCL_FAULT", "slow,us=1000,rank=1,after=1,times=1");
    Clique clique(2);
    for (const float expected : {0.25F, 1.25F, 0.25F}) {
        EXPECT_THAT(times_of_a_sum(clique, 2), ElementsAre(0.25F, expected));
    }
}

TEST_F(VirtualClock, AdvancesAtEachLaunchOfAGraph) {
    const Setting fault("FAKE_NCCL_FAULT", "slow,us=1000,after=3");
    Clique clique(1);
    const Replay graph(clique[0], [&] { return clique[0].allreduce(1) + clique[0].allreduce(1); });
    for (const float expected : {0.5F, 1.5F, 2.5F}) {
        EXPECT_THAT(times_of(clique, 1, [&] { return graph.launch(); }), ElementsAre(expected));
    }
}

TEST_F(VirtualClock, IsNotComparedAcrossStreams) {
    const Gpu gpus[] = {Gpu(0), Gpu(0)};
    cudaEvent_t events[2] = {};
    for (const int i : {0, 1}) {
        ok(cudaEventCreate(&events[i]));
        ok(cudaEventRecord(events[i], gpus[i].stream));
        ok(cudaStreamSynchronize(gpus[i].stream));
    }
    float milliseconds = 0;
    expect_refusal("two streams", [&] { return cudaEventElapsedTime(&milliseconds, events[0], events[1]); });
    for (cudaEvent_t event : events) ok(cudaEventDestroy(event));
}

TEST(RealClock, AddsASlowFaultToTheDelay) {
    const Setting delay("FAKE_NCCL_DELAY_US", "50000@0");
    const Setting fault("FAKE_NCCL_FAULT", "slow,us=70000");
    Clique clique(1);
    EXPECT_THAT(times_of_a_sum(clique, 1), ElementsAre(::testing::Ge(120)));
}

TEST(ClockDeathTest, AMistypedDelayOrSlowFaultEndsTheProcess) {
    ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
    const auto start_with = [](const char* name, const char* value) {
        const Setting setting(name, value);
        const Clique clique(1);
    };
    for (const char* delay : {"100,400", "100,400@", "1@2@3", "100,"}) {
        EXPECT_EXIT(start_with("FAKE_NCCL_DELAY_US", delay), ExitedWithCode(64), "cannot understand") << delay;
    }
    for (const char* fault : {"slow", "flip,us=5"}) {
        EXPECT_EXIT(start_with("FAKE_NCCL_FAULT", fault), ExitedWithCode(64), "cannot understand") << fault;
    }
}

}  // namespace
}  // namespace fake_gpu::testing
