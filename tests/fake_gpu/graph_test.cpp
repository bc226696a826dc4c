#include "graph.hpp"

#include "launch.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

/// The first word of rank 0's output, after each launch of a graph that sums 2 and 4 twice.
std::vector<int> replayed_sums(int launches) {
    Clique clique(2);
    clique.load<int>({{2}, {4}});
    std::vector<int> sums;
    on_threads(2, [&](int index) {
        const Rank& rank = clique[index];
        const Replay graph(rank, [&] { return rank.allreduce(1) + rank.allreduce(1); });
        for (int i = 0; i < launches; ++i) {
            ok(graph.launch());
            const int sum = rank.read<int>(rank.recv, 1).front();
            if (index == 0) sums.push_back(sum);
        }
    });
    return sums;
}

TEST(Graphs, RunKernelsSetsAndCopiesAtEachLaunchAndNotBefore) {
    const Gpu gpu(0);
    ok(launch(fill_kernel, {pattern, {gpu.send, 1}, FillMode::value}, gpu));
    const int filled = gpu.read<int>(gpu.send, 1).front();
    int* pinned = nullptr;
    ok(cudaMallocHost(reinterpret_cast<void**>(&pinned), 2 * sizeof(int)));
    gpu.write<int>(gpu.recv, {5, 5, 5, 5});
    const Replay graph(gpu, [&] {
        ok(launch(fill_kernel, {pattern, {gpu.recv, 1}, FillMode::value}, gpu));
        ok(cudaMemsetAsync(gpu.recv + 4, 0, 4, gpu.stream));
        ok(cudaMemcpyAsync(gpu.recv + 8, pinned, 4, cudaMemcpyHostToDevice, gpu.stream));
        ok(cudaMemcpyAsync(gpu.recv + 12, gpu.recv + 8, 4, cudaMemcpyDeviceToDevice, gpu.stream));
        return cudaMemcpyAsync(pinned + 1, gpu.recv + 12, 4, cudaMemcpyDeviceToHost, gpu.stream);
    });
    EXPECT_THAT(gpu.read<int>(gpu.recv, 4), Each(5));
    for (const int value : {7, 8}) {
        pinned[0] = value;
        gpu.write<int>(gpu.recv, {5, 5, 5, 5});
        ok(graph.launch());
        EXPECT_THAT(gpu.read<int>(gpu.recv, 4), ElementsAre(filled, 0, value, value));
        EXPECT_EQ(pinned[1], value);
    }
    ok(cudaFreeHost(pinned));
    expect_refusal("freed or deregistered", [&] { return graph.launch(); });
}

TEST(Graphs, RunCollectivesAndGroupsAtEachLaunchAndNotBefore) {
    Clique clique(2);
    clique.load<int>({{1, 10}, {2, 20}});
    on_threads(2, [&](int index) {
        const Rank& r = clique[index];
        const Replay graph(r, [&] {
            ok(ncclAllReduce(r.send, r.send, 1, ncclInt, ncclSum, r.comm, r.stream));
            ok(ncclGroupStart());
            ok(ncclSend(r.send, 2, ncclInt, 1 - index, r.comm, r.stream));
            ok(ncclRecv(r.recv, 2, ncclInt, 1 - index, r.comm, r.stream));
            return ncclGroupEnd();
        });
        EXPECT_THAT(r.read<int>(r.send, 1), ElementsAre(index + 1));
        for (int i = 0; i < 3; ++i) ok(graph.launch());
    });
    EXPECT_EQ(clique.outputs<int>(2), (Rows<int>{{12, 20}, {12, 10}}));
}

TEST(Graphs, SufferFaultsCountedByReplayedCall) {
    const Setting flip("FAKE_NCCL_FAULT", "flip,rank=0,after=3,times=3");
    EXPECT_THAT(replayed_sums(4), ElementsAre(6, 7, 7, 6));
    const Setting omit("FAKE_NCCL_FAULT", "omit,rank=1,after=2,times=2");
    EXPECT_THAT(replayed_sums(3), ElementsAre(6, 2, 6));
}

TEST(Graphs, SufferAnErrorFaultOnlyAtTheirCapture) {
    const Setting fault("FAKE_NCCL_FAULT", "error,after=2,times=1");
    EXPECT_THAT(replayed_sums(2), ElementsAre(6, 6));
    Clique clique(1);
    const auto sum = [&] { return clique[0].allreduce(1); };
    ok(Replay(clique[0], sum).launch());
    ok(begin_capture(clique[0]));
    EXPECT_EQ(sum(), ncclSuccess);
    EXPECT_EQ(sum(), ncclSystemError);
    ok(drop_capture(clique[0]));
}

TEST(Graphs, OfTwoRanksNeedAThreadEach) {
    Clique clique(2);
    clique.load<int>({{1}, {2}});
    std::optional<Replay> graphs[2];
    on_threads(2, [&](int rank) { graphs[rank].emplace(clique[rank], [&] { return clique[rank].allreduce(1); }); });
    const auto second = [&] { return graphs[1]->launch(); };
    const auto second_elsewhere = [&] { on_threads(1, [&](int) { ok(second()); }); };

    ok(graphs[0]->launch());
    second_elsewhere();
    expect_refusal("ranks 0 and 1 with graphs", second);
    ok(graphs[0]->launch());
    graphs[0].reset();
    expect_refusal("ranks 0 and 1 with graphs", second);
    second_elsewhere();
    EXPECT_THAT(clique.outputs<int>(1), Each(ElementsAre(3)));
}

TEST(Graphs, OfDifferentCommunicatorsMayShareAThread) {
    Clique first(1);
    Clique second(1);
    const Replay one(first[0], [&] { return first[0].allreduce(1); });
    const Replay other(second[0], [&] { return second[0].allreduce(1); });
    EXPECT_EQ(one.launch(), cudaSuccess);
    EXPECT_EQ(other.launch(), cudaSuccess);
}

TEST(Graphs, MustGoBeforeTheirCommunicator) {
    Clique clique(1);
    Rank& r = clique[0];
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    ok(begin_capture(r));
    ok(r.allreduce(1));
    ok(cudaStreamEndCapture(r.stream, &graph));
    expect_refusal("graph that uses", [&] { return ncclCommDestroy(r.comm); });
    ok(cudaGraphInstantiate(&executable, graph, 0));
    ok(cudaGraphDestroy(graph));
    expect_refusal("graph that uses", [&] { return ncclCommAbort(r.comm); });
    ok(cudaGraphLaunch(executable, r.stream));
    ok(cudaGraphExecDestroy(executable));
    EXPECT_EQ(ncclCommDestroy(std::exchange(r.comm, nullptr)), ncclSuccess);

    expect_refusal("no live graph", [&] { return cudaGraphInstantiate(&executable, graph, 0); });
    expect_refusal("no live executable graph", [&] { return cudaGraphLaunch(executable, r.stream); });
}

TEST(Graphs, NeedTheirDeviceAndTheirMemory) {
    const Gpu other(1);
    Gpu gpu(0);
    const Replay graph(gpu, [&] { return cudaMemsetAsync(gpu.send, 0, 8, gpu.stream); });
    ok(cudaSetDevice(1));
    expect_refusal("current device is 1", [&] { return cudaGraphLaunch(graph.executable, gpu.stream); });
    expect_refusal("graph belongs to device 0", [&] { return cudaGraphLaunch(graph.executable, other.stream); });
    const std::size_t before = free_bytes(0);
    ok(cudaFree(std::exchange(gpu.send, nullptr)));
    EXPECT_EQ(free_bytes(0), before + 1024);
    expect_refusal("freed or deregistered", [&] { return graph.launch(); });
}

TEST(GraphDeathTest, ALeakedGraphOrCaptureFailsTheExit) {
    ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
    const auto leak = [] {
        const Gpu gpu(0);
        const Replay executable(gpu, [] { return 0; });
        cudaGraph_t graph = nullptr;
        ok(begin_capture(gpu));
        ok(cudaStreamEndCapture(gpu.stream, &graph));
        ok(begin_capture(gpu));
        std::exit(0);
    };
    EXPECT_EXIT(leak(), ::testing::ExitedWithCode(70), "1 executable graph, 1 graph, .*1 stream capture");
}

}  // namespace
}  // namespace fake_gpu::testing
