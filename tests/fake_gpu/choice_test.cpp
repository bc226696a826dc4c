// Which algorithm the stand-in NCCL chooses, and what that costs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "clique.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::size_t largest_call = 2 << 20;

ncclResult_t sum_bytes(const Clique& clique, std::size_t bytes) {
    return clique.each([&](const Rank& rank) { return rank.allreduce(bytes / 4); });
}

ncclResult_t gather_bytes(const Clique& clique, std::size_t bytes) {
    return clique.each([&](const Rank& r) { return ncclAllGather(r.send, r.recv, bytes, ncclInt8, r.comm, r.stream); });
}

/// Such as `algo=ring proto=ll channels=1`, or the error.
std::string choice_for(std::size_t bytes, decltype(sum_bytes) call = sum_bytes) {
    const Trace trace;
    const Clique clique(2, largest_call);
    if (const ncclResult_t result = call(clique, bytes); result != ncclSuccess) return ncclGetErrorString(result);
    clique.outputs<int>(1);
    const std::string line = trace.of("ncclChoice").at(0);
    return line.substr(line.find("algo="), line.find(" tuned=") - line.find("algo="));
}

std::vector<double> times_us(std::size_t bytes, int calls) {
    const Setting clock("FAKE_GPU_VIRTUAL_CLOCK", "1");
    Clique clique(2, bytes);
    std::vector<double> times(calls);
    for (double& time : times) time = 1000 * time_ms(clique[0], [&] { ok(sum_bytes(clique, bytes)); });
    clique.outputs<int>(1);
    return times;
}

double forced_us(const char* algorithm, const char* protocol, std::size_t bytes) {
    const Setting algo("NCCL_ALGO", algorithm);
    const Setting proto("NCCL_PROTO", protocol);
    return times_us(bytes, 1).front();
}

TEST(Choices, ChangeWithTheSize) {
    EXPECT_EQ(choice_for(8), "algo=tree proto=ll channels=1");
    EXPECT_EQ(choice_for(128 << 10), "algo=ring proto=ll128 channels=16");
    const Setting channels("FAKE_NCCL_CHANNELS", "8,4@1");
    EXPECT_EQ(choice_for(largest_call), "algo=ring proto=simple channels=4");
}

TEST(Choices, FollowTheListsOfEachNewCommunicator) {
    for (const auto& [algorithms, protocols, expected] :
         {std::tuple("RING", "simple", "algo=ring proto=simple"),
          {"^tree,PAT", "^LL", "algo=ring proto=ll128"},
          {"Ring;allreduce:Tree", "LL;AllReduce:^LL,LL128", "algo=tree proto=simple"},
          {"broadcast:Ring", "", "algo=tree proto=ll "},
          {"NVLS", "", "invalid usage"}}) {
        const Setting algo("NCCL_ALGO", algorithms);
        const Setting proto("NCCL_PROTO", protocols);
        EXPECT_THAT(choice_for(8), HasSubstr(expected)) << algorithms;
    }
}

TEST(Choices, FailForTreeInAnAllgatherButFallBackOnRingBefore2_24) {
    const Setting algo("NCCL_ALGO", "Tree");
    EXPECT_EQ(choice_for(8, gather_bytes), "invalid usage");
    EXPECT_THAT(ncclGetLastError(nullptr), HasSubstr("AllGather with datatype ncclInt8. NCCL_ALGO was set to Tree."));
    const Setting version("FAKE_NCCL_VERSION", "22304");
    EXPECT_THAT(choice_for(8, gather_bytes), HasSubstr("algo=ring"));
}

TEST(Choices, RefuseAMistypedListAtCreation) {
    for (const char* list : {"Rnig", "allreduce:Ring;Tree", "alltoall:Ring"}) {
        const Setting algo("NCCL_ALGO", list);
        ncclUniqueId id;
        ok(ncclGetUniqueId(&id));
        on_threads(2, [&](int rank) {
            ncclComm_t comm = nullptr;
            ok(cudaSetDevice(rank));
            EXPECT_EQ(ncclCommInitRankConfig(&comm, 2, id, rank, nullptr), ncclInvalidUsage) << list;
        });
    }
}

TEST(Choices, TakeLl128OnUnfitHardwareOnlyWhenAListForcesIt) {
    const Setting one_unfit("FAKE_NCCL_LL128", "0@1");
    EXPECT_THAT(choice_for(128 << 10), HasSubstr("proto=simple"));
    const Setting proto("NCCL_PROTO", "^LL");
    EXPECT_THAT(choice_for(128 << 10), HasSubstr("proto=ll128"));
}

TEST(Choices, TakeNvlsWhenItIsOnOrForced) {
    const Setting on("FAKE_NCCL_NVLS", "on");
    EXPECT_THAT(choice_for(4096), HasSubstr("algo=nvls proto=simple"));
    const Setting idle("FAKE_NCCL_NVLS", "idle");
    EXPECT_THAT(choice_for(4096), HasSubstr("algo=tree"));
    const Setting algo("NCCL_ALGO", "NVLS");
    EXPECT_THAT(choice_for(4096), HasSubstr("algo=nvls"));
}

TEST(Choices, ThatDifferBetweenRanksAreReported) {
    ::testing::internal::CaptureStderr();
    // Calls in one group get the choice for the sum of their sizes, so rank 1 chooses for twice the size.
    {
        Clique clique(2, largest_call);
        on_threads(2, [&](int index) {
            const Rank& rank = clique[index];
            ok(ncclGroupStart());
            for (int call = 0; call <= index; ++call) ok(rank.allreduce(4096));
            ok(ncclGroupEnd());
            EXPECT_EQ(rank.await_async_error(), index == 0 ? ncclInvalidUsage : ncclRemoteError);
        });
    }
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                ::testing::ContainsRegex("mismatched calls: rank 0 .* by ring/ll on .* rank 1 .* by tree/ll128 on"));
}

TEST(Choices, DecideWhetherAFaultApplies) {
    const Setting fault("FAKE_NCCL_FAULT", "flip,algo=ring,proto=ll");
    EXPECT_THAT(Clique(2).allreduce<int>({{2}, {4}}), Each(ElementsAre(6)));
    const Setting algo("NCCL_ALGO", "Ring");
    EXPECT_THAT(Clique(2).allreduce<int>({{2}, {4}}), Each(ElementsAre(7)));
    const Setting error("FAKE_NCCL_FAULT", "error,proto=ll128");
    EXPECT_THAT(choice_for(8), HasSubstr("proto=ll "));
    EXPECT_EQ(choice_for(128 << 10), "unhandled system error");
}

TEST(CostModel, IsOffUnlessAskedFor) {
    const Setting delay("FAKE_NCCL_DELAY_US", "50");
    EXPECT_NEAR(forced_us("Tree", "LL", 64 << 10), 50, 0.01);
    EXPECT_NEAR(forced_us("Ring", "Simple", 64 << 10), 50, 0.01);
}

TEST(CostModel, MakesTheDefaultTheBest) {
    const Setting model("FAKE_NCCL_MODEL", "1");
    for (const std::size_t bytes : {8 << 0, 64 << 10, 1 << 20}) {
        std::vector<double> forced;
        for (const char* algorithm : {"Tree", "Ring"}) {
            for (const char* protocol : {"LL", "LL128", "Simple"})
                forced.push_back(forced_us(algorithm, protocol, bytes));
        }
        std::ranges::sort(forced);
        EXPECT_EQ(times_us(bytes, 1).front(), forced[0]);
        EXPECT_GT(forced[1], forced[0]);
    }
}

TEST(CostModel, PlantsAGainThatNcclDoesNotKnowOf) {
    const Setting gain("FAKE_NCCL_GAIN", "tree,proto=simple,percent=15,from=65536,to=131072");
    const auto speedup = [](std::size_t bytes) {
        return times_us(bytes, 1).front() / forced_us("Tree", "Simple", bytes);
    };
    EXPECT_LT(speedup(65532), 1);
    EXPECT_NEAR(speedup(65536), 1.15, 1e-3);
    EXPECT_NEAR(speedup(131072), 1.15, 1e-3);
    EXPECT_LT(speedup(131076), 1);
}

TEST(CostModel, HasNoiseThatASeedRepeats) {
    const Setting model("FAKE_NCCL_MODEL", "1");
    const double exact = times_us(8, 1).front();
    const Setting noise("FAKE_NCCL_NOISE_PERCENT", "3");
    const auto times = times_us(8, 200);
    const double squares = std::accumulate(times.begin(), times.end(), 0.0,
                                           [&](double sum, double us) { return sum + std::pow(us / exact - 1, 2); });
    EXPECT_NEAR(std::sqrt(squares / 200), 0.03, 0.006);
    EXPECT_EQ(times_us(8, 200), times);
    const Setting seed("FAKE_NCCL_SEED", "1");
    EXPECT_NE(times_us(8, 200), times);
}

TEST(CostModel, Drifts) {
    const Setting drift("FAKE_NCCL_DRIFT_PERCENT", "200");
    const auto times = times_us(8, 101);
    EXPECT_NEAR(times.back() / times.front(), 1.2, 1e-3);
}

}  // namespace
}  // namespace fake_gpu::testing
