#include <fmt/format.h>

#include "backends/mpi/host_memory.hpp"
#include "core/bytes.hpp"
#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Counts above 2^31 and sizes above 4 GiB. If only a flipped last byte is reported, the verification reached the end
/// of the buffer and found every earlier byte right.
class Large : public ProgramTest {
protected:
    void SetUp() override {
        if (host_memory().free_bytes < 14 * GiB) GTEST_SKIP() << "needs 14 GiB of free memory";
    }

    static std::string once(const std::string& command) { return command + " -w 0 -n 1 --placement in"; }

    static void expect_only_wrong_byte(const Report& report, std::uint64_t offset) {
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_EQ(report.lines.at(0).in.wrong, "2");  // in the timed call, and in the check
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr(fmt::format("byte offset {} ", offset))));
    }
};

TEST_F(Large, MpiReduces2To31Plus1Elements) {
    expect_only_wrong_byte(on_mpi(2, once("allreduce_test -d int8 --size 2147483649"), mpi_fault("flip 1 1 0")),
                           2 * GiB);
}

TEST_F(Large, MpiBroadcasts4GiBAnd16Bytes) {
    expect_only_wrong_byte(on_mpi(2, once("broadcast_test -d uint8 --size 4294967312"), mpi_fault("flip 1 16 15")),
                           4 * GiB + 15);
}

TEST_F(Large, MpiGathersPast2To31ElementsBySendAndReceive) {
    const Report report = on_mpi(2, once("allgather_test -d int8 --size 2147483712"));

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.at(0).count, GiB + 32);
}

TEST_F(Large, AGpuVerifies4GiBAnd16Bytes) {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";
    const std::string settings = "FAKE_GPU_MEMORY=8000000000 FAKE_NCCL_FAULT=flip,offset=4294967311";

    expect_only_wrong_byte(on_fake_gpus(1, once("broadcast_test -g 1 -d int8 --size 4294967312"), settings),
                           4 * GiB + 15);
}

}  // namespace
}  // namespace rollcall::testing
