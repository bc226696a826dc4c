#include "graph.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

void expect_spoiled_by(const Gpu& gpu, const std::string& words, const std::function<int()>& call) {
    ok(begin_capture(gpu));
    expect_refusal(words, call);
    expect_refusal("spoiled", [&] { return cudaMemsetAsync(gpu.send, 0, 1, gpu.stream); });
    expect_refusal("spoiled", [&] { return drop_capture(gpu); });
}

TEST(Capture, NeedsAStreamOfItsOwnAndTheThreadLocalMode) {
    const Gpu gpu(0);
    expect_refusal("null stream", [] { return cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeThreadLocal); });
    for (const auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed}) {
        expect_refusal("ThreadLocal", [&] { return cudaStreamBeginCapture(gpu.stream, mode); });
    }
    expect_refusal("not capturing", [&] { return drop_capture(gpu); });
    ok(begin_capture(gpu));
    expect_refusal("already capturing", [&] { return begin_capture(gpu); });
    ok(drop_capture(gpu));
}

TEST(Capture, IsSpoiledByWaitsAndEventsOnItsStream) {
    const Gpu gpu(0);
    const Replay graph(gpu, [] { return 0; });
    cudaEvent_t event = nullptr;
    ok(cudaEventCreate(&event));
    expect_spoiled_by(gpu, "a query or a wait", [&] { return cudaStreamQuery(gpu.stream); });
    expect_spoiled_by(gpu, "a query or a wait", [&] { return cudaStreamSynchronize(gpu.stream); });
    expect_spoiled_by(gpu, "timing event", [&] { return cudaEventRecord(event, gpu.stream); });
    expect_spoiled_by(gpu, "launching a graph", [&] { return graph.launch(); });
    expect_spoiled_by(gpu, "capturing stream", [&] { return cudaStreamDestroy(gpu.stream); });
    ok(cudaEventDestroy(event));
}

TEST(Capture, IsSpoiledWhenItsThreadAllocatesOrWaits) {
    const Setting version("FAKE_NCCL_VERSION", "22809");
    const Gpu other(0);
    Clique clique(1);
    const Rank& r = clique[0];
    cudaEvent_t event = nullptr;
    ok(cudaEventCreate(&event));
    void* pointer = nullptr;
    char pageable = 0;
    const std::function<int()> calls[] = {
        [&] { return cudaMalloc(&pointer, 8); },
        [&] { return cudaMallocHost(&pointer, 8); },
        [&] { return cudaFree(other.send); },
        [&] { return cudaFreeHost(nullptr); },
        [&] { return cudaStreamSynchronize(other.stream); },
        [&] { return cudaStreamDestroy(other.stream); },
        [&] { return cudaEventQuery(event); },
        [&] { return cudaMemsetAsync(r.send, 0, 1, nullptr); },
        [&] { return cudaMemcpyAsync(&pageable, r.send, 1, cudaMemcpyDeviceToHost, r.stream); },
        [&] { return cudaMemcpyAsync(r.send, &pageable, 1, cudaMemcpyHostToDevice, r.stream); },
        [&] { return ncclMemAlloc(&pointer, 8); },
        [&] { return ncclMemFree(nullptr); },
        [&] { return ncclCommRegister(r.comm, r.send, 8, &pointer); },
        [&] { return ncclCommDeregister(r.comm, nullptr); },
        [&] { return ncclCommDestroy(r.comm); },
    };
    for (const auto& call : calls) expect_spoiled_by(r, "while the thread is capturing", call);
    ok(cudaEventDestroy(event));
}

TEST(Capture, LeavesOtherThreadsFreeButNotToUseItsStream) {
    const Gpu gpu(0);
    ok(begin_capture(gpu));
    on_threads(1, [](int) { const Gpu allocates_and_frees(0); });
    EXPECT_EQ(drop_capture(gpu), cudaSuccess);

    const std::function<int()> calls[] = {[&] { return drop_capture(gpu); },
                                          [&] { return cudaMemsetAsync(gpu.send, 0, 1, gpu.stream); }};
    for (const auto& call : calls) {
        expect_spoiled_by(gpu, "another thread", [&] {
            int code = 0;
            on_threads(1, [&](int) { code = call(); });
            return code;
        });
    }
}

TEST(Capture, NeitherBeginsNorEndsInsideAGroup) {
    const Gpu gpu(0);
    ok(ncclGroupStart());
    expect_refusal("group is still open", [&] { return begin_capture(gpu); });
    ok(ncclGroupEnd());
    ok(begin_capture(gpu));
    ok(ncclGroupStart());
    expect_refusal("group is still open", [&] { return drop_capture(gpu); });
    ok(ncclGroupEnd());
    ok(drop_capture(gpu));
}

TEST(Capture, CoversAllOfAGroupsStreamsOrNone) {
    Clique clique(2);
    ok(begin_capture(clique[0]));
    expect_refusal("mixes streams", [&] { return clique.each([](const Rank& rank) { return rank.allreduce(1); }); });
    ok(drop_capture(clique[0]));
}

TEST(Capture, OfTwoRanksByOneThreadNeedsAGroup) {
    Clique clique(2);
    for (const int rank : {0, 1}) ok(begin_capture(clique[rank]));
    ok(clique.each([](const Rank& rank) { return rank.allreduce(1); }));
    ok(clique[0].allreduce(1));
    expect_refusal("missing group", [&] { return clique[1].allreduce(1); });
    for (const int rank : {0, 1}) ok(drop_capture(clique[rank]));
}

TEST(Capture, ShowsInTheTrace) {
    Clique clique(1);
    const Trace trace;
    const auto sum = [&] { return clique.each([](const Rank& rank) { return rank.allreduce(1); }); };
    ok(sum());
    ok(Replay(clique[0], sum).launch());
    EXPECT_THAT(trace.of("ncclAllReduce"),
                ElementsAre(EndsWith(" device=0 registered=0 captured=0 null_stream=0 thread=0"),
                            EndsWith(" captured=1 null_stream=0 thread=0")));
    EXPECT_THAT(trace.of("ncclGroupEnd"), ElementsAre("captured=0 thread=0", "captured=1 thread=0"));
    EXPECT_THAT(trace.of("cudaStreamEndCapture"), ElementsAre("device=0 nccl_calls=1 thread=0"));
    EXPECT_THAT(trace.of("cudaGraphLaunch"), ElementsAre("device=0 nccl_calls=1 captured=0 null_stream=0 thread=0"));
    for (const char* name :
         {"cudaStreamBeginCapture", "cudaGraphInstantiate", "cudaGraphDestroy", "cudaGraphExecDestroy"}) {
        EXPECT_THAT(trace.of(name), ElementsAre("device=0 thread=0")) << name;
    }
}

}  // namespace
}  // namespace fake_gpu::testing
