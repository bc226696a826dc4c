#include <cstddef>

#include "clique.hpp"
#include "nccl/config.hpp"

namespace fake_gpu::testing {
namespace {

using ::testing::EndsWith;

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
static_assert(offsetof(Config, cta_policy) == offsetof(ncclConfig_t, CTAPolicy));
static_assert(offsetof(Config, nvlink_centric) == offsetof(ncclConfig_t, nvlinkCentricSched));
#endif

ncclResult_t create_with(const char* version, void* config) {
    const Setting library("FAKE_NCCL_VERSION", version);
    ncclUniqueId id;
    ok(ncclGetUniqueId(&id));
    ncclComm_t comm = nullptr;
    const auto result = ncclCommInitRankConfig(&comm, 1, id, 0, static_cast<ncclConfig_t*>(config));
    ok(ncclCommDestroy(comm));
    return result;
}

void expect_read_as(const char* version, Config config, const std::string& keys) {
    const Trace trace;
    ok(create_with(version, &config));
    EXPECT_THAT(trace.of("ncclCommInitRankConfig"), ::testing::ElementsAre(EndsWith(keys + " thread=0"))) << version;
}

TEST(Configuration, IsReadAsFarAsTheLibrarysVersionKnowsIt) {
    const Config config{.blocking = 0, .cta_policy = 1, .nvlink_centric = 1};
    expect_read_as("22809", config, "blocking=0 cta_policy=1 nvlink_centric=1");
    expect_read_as("22703", config, "blocking=0 cta_policy=1 nvlink_centric=-1");
    expect_read_as("22606", config, "blocking=0 cta_policy=-1 nvlink_centric=-1");
    expect_read_as("22809", {}, "blocking=1 cta_policy=-1 nvlink_centric=-1");
}

TEST(Configuration, IsReadAsFarAsItsOwnVersionAndSizeGo) {
    expect_read_as("22809", {.version = 22703, .cta_policy = 0, .nvlink_centric = 1}, "policy=0 nvlink_centric=-1");
    expect_read_as("22809", {.version = 21805, .cta_policy = 9}, "policy=-1 nvlink_centric=-1");
    expect_read_as("22809", {.size = offsetof(Config, shrink_share), .cta_policy = 2, .nvlink_centric = 1},
                   "policy=2 nvlink_centric=-1");
}

TEST(Configuration, MayBeTheHeadersOwn) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    EXPECT_EQ(create_with("23007", &config), ncclSuccess);
}

TEST(Configuration, RefusesValuesThatTheVersionDoesNotKnow) {
    const auto refuses = [](const char* words, const char* version, Config config) {
        expect_refusal(words, [&] { return create_with(version, &config); });
    };
    refuses("CTAPolicy is 2", "22707", {.cta_policy = 2});
    refuses("CTAPolicy is 3", "22809", {.cta_policy = 3});
    refuses("CTAPolicy is -1", "22809", {.cta_policy = -1});
    refuses("nvlinkCentricSched is 2", "22809", {.nvlink_centric = 2});
    refuses("maxCTAs is 0", "21805", {.max_ctas = 0});
    refuses("minCTAs needs", "21805", {.min_ctas = 4});
    refuses("NCCL_CONFIG_INITIALIZER", "22809", {.size = 0});
}

TEST(CommunicatorMemory, IsTakenAtCreationAndAgainAtTheFirstCall) {
    const Setting total("FAKE_GPU_MEMORY", "10000");
    const Setting memory("FAKE_NCCL_MEMORY", "3000");
    {
        const Clique clique(2, 500);
        EXPECT_EQ(free_bytes(1), 6000U);
        for (int call = 0; call < 2; ++call) {
            clique.allreduce<int>({{1}, {2}});
            EXPECT_EQ(free_bytes(1), 3000U);
        }
    }
    EXPECT_EQ(free_bytes(1), 10000U);
}

TEST(CommunicatorMemory, FailsTheCreationOrTheCallThatFindsTooLittle) {
    const Setting total("FAKE_GPU_MEMORY", "10000");
    const Setting memory("FAKE_NCCL_MEMORY", "6000");
    Clique clique(1);
    EXPECT_EQ(clique[0].allreduce(1), ncclUnhandledCudaError);
    EXPECT_THAT(ncclGetLastError(nullptr), ::testing::HasSubstr("out of memory"));
    EXPECT_EQ(create_with("22809", nullptr), ncclUnhandledCudaError);
}

}  // namespace
}  // namespace fake_gpu::testing
