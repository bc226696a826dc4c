#include <fmt/format.h>

#include "collectives/collective.hpp"
#include "programs.hpp"
#include "trace.hpp"
#include "verified_calls.hpp"

namespace rollcall::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

void expect_all_verified(const Report& report) {
    ASSERT_TRUE(passes_with_every_call_verified(report));
    ASSERT_FALSE(report.lines.empty()) << report;
    for (const Line& line : report.lines) ASSERT_TRUE(line.out.wrong == "0" && line.in.wrong == "0") << report;
}

class EveryCollective : public ProgramTest,
                        public ::testing::WithParamInterface<std::tuple<const Collective*, std::string>> {};

TEST_P(EveryCollective, PassesWithEveryTypeAndOpAt1To8Ranks) {
    const auto& [collective, backend] = GetParam();
    if (backend == "nccl" && !built_with_cuda) GTEST_SKIP() << "built without CUDA";

    for (const auto& [ranks, gpus_each] : {std::pair(1, 1), {2, 1}, {3, 1}, {4, 4}, {8, 2}}) {
        if (ranks == 3 && collective->needs_power_of_two) continue;
        const std::string command =
            fmt::format("{}_test -b 8 -e 5000 -i 4992 -n 2 -d all -o all -r {} --expect-ranks {}", collective->name,
                        ranks - 1, ranks);
        const Report report = backend == "mpi"
                                  ? on_mpi(ranks, command)
                                  : on_fake_gpus(ranks / gpus_each, fmt::format("{} -g {}", command, gpus_each));
        expect_all_verified(report);
        const std::size_t unsupported = backend == "nccl" && ranks == 1 ? 4 : 0;
        EXPECT_EQ(report.lines.size(), 2 * (collective->reduces ? 72 - unsupported : 12)) << report;
        EXPECT_THAT(report.after("# Back end: "), ElementsAre(HasSubstr(backend)));
    }
}

INSTANTIATE_TEST_SUITE_P(Programs, EveryCollective,
                         ::testing::Combine(::testing::ValuesIn(all_collectives().begin(), all_collectives().end()),
                                            ::testing::Values("mpi", "nccl")),
                         [](const auto& test) {
                             return fmt::format("{}_{}", std::get<0>(test.param)->name, std::get<1>(test.param));
                         });

using OnMpi = ProgramTest;
using OnFakeGpus = FakeGpuTest;

TEST_F(OnMpi, RunsEachRootInTurn) {
    const Report report = on_mpi(3, "gather_test -b 1K -e 2K -r all");

    expect_all_verified(report);
    std::vector<int> roots;
    roots.reserve(report.lines.size());
    for (const Line& line : report.lines) roots.push_back(line.root);
    EXPECT_THAT(roots, ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST_F(OnMpi, AMulsumLargerThanItsScratchMemoryIsRight) {
    for (const char* name : {"allreduce", "reduce", "reducescatter"}) {
        expect_all_verified(on_mpi(2, fmt::format("{}_test --size 34M -o mulsum -d int64 -w 0 -n 1", name)));
    }
}

TEST_F(OnMpi, CellsThatWereNotVerifiedOrNotRunShowNA) {
    const Report report = on_mpi(2, "allreduce_test --size 1K -c 0 --placement in");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.at(0).out.time_us, "N/A");
    EXPECT_NE(report.lines.at(0).in.time_us, "N/A");
    EXPECT_EQ(report.lines.at(0).in.wrong, "N/A");
    EXPECT_THAT(report.notes(), Contains(HasSubstr("not verified")));
}

TEST_F(OnFakeGpus, TwoProcessesDriveEightGpus) {
    const Report report = on_fake_gpus(2, "allreduce_test -g 4 --size 64K -n 2 -d all -o all");

    expect_all_verified(report);
    EXPECT_EQ(report.lines.size(), 72U);
    EXPECT_EQ(report.after("#  Rank").size(), 8U);
}

TEST_F(OnFakeGpus, ASingleProcessUsesEveryGpu) {
    expect_all_verified(run("with-fake-gpus --gpus 3 allreduce_test -e 1K --expect-ranks 3"));
}

TEST_F(OnFakeGpus, AnOlderNcclGetsSendsAndReceives) {
    // 4 ranks make 22 calls in each placement. In an alltoall each rank sends to all 4. A gather or scatter has 4
    // transfers out of place, and 3 in place, where the root's own part stays where it is.
    constexpr std::size_t calls = 22;
    const std::tuple<const char*, const char*, std::size_t> cases[] = {
        {"alltoall", "ncclAlltoAll", 16 + 16}, {"gather", "ncclGather", 4 + 3}, {"scatter", "ncclScatter", 4 + 3}};
    for (const auto& [name, function, transfers] : cases) {
        const std::string command = fmt::format("{}_test -g 2 --size 4K -r 1", name);
        const auto traced = [&](int version) {
            std::filesystem::remove(scratch / "trace");
            expect_all_verified(
                on_fake_gpus(2, command, fmt::format("FAKE_NCCL_VERSION={} FAKE_NCCL_TRACE=trace", version)));
            return Trace(scratch.read("trace"));
        };
        const Trace older = traced(21805);
        EXPECT_EQ(older.of("ncclSend").size(), calls * transfers) << name;
        EXPECT_EQ(older.of("ncclRecv").size(), calls * transfers) << name;
        EXPECT_EQ(older.of(function).size(), 0U) << name;

        const Trace newer = traced(22809);
        EXPECT_EQ(newer.of("ncclSend").size(), 0U) << name;
        EXPECT_EQ(newer.of(function).size(), 2 * calls * 4) << name;
    }
}

TEST_F(OnFakeGpus, AllSkipsAnUnsupportedTypeButAskingForItIsAnError) {
    for (const char* lack : {"FAKE_GPU_CAPABILITY=80", "FAKE_NCCL_VERSION=22304"}) {
        const Report all = on_fake_gpus(2, "allreduce_test --size 1K -d all", lack);
        expect_all_verified(all);
        EXPECT_EQ(all.lines.size(), 10U);
        EXPECT_THAT(all.notes(), Contains(HasSubstr("skipped f8e4m3 and f8e5m2")));

        const Report named = on_fake_gpus(2, "allreduce_test --size 1K -d f8e4m3", lack);
        EXPECT_TRUE(ends_as(named, "ERROR"));
        EXPECT_THAT(named.findings(), ElementsAre(HasSubstr("fp8 needs")));
    }
}

TEST_F(OnFakeGpus, ProcessesShareAGpuOnlyWhenAllowed) {
    const Report refused = on_fake_gpus(3, "allreduce_test --size 1K", "FAKE_GPU_COUNT=2");
    EXPECT_TRUE(ends_as(refused, "ERROR"));
    EXPECT_THAT(refused.findings(), ElementsAre(HasSubstr(host() + " has 2 GPUs but runs 3 processes")));

    expect_all_verified(on_fake_gpus(3, "allreduce_test --size 1K --share-gpus", "FAKE_GPU_COUNT=2"));
}

TEST_F(OnFakeGpus, TheTimeIsThatOfTheWorkOnTheStreamAndOfNothingElse) {
    const Report report = on_fake_gpus(1, "allreduce_test -g 1 --size 1K -w 2 -n 3 --placement out",
                                       "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=20000 FAKE_NCCL_TRACE=trace");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(std::stod(report.lines.at(0).out.time_us), 20000);

    const Report timed = run("sed -n '/cudaEventRecord/,/cudaEventRecord/p' trace | cut -d' ' -f2");
    EXPECT_THAT(timed.after(""),
                ElementsAre("cudaEventRecord", "ncclAllReduce", "ncclAllReduce", "ncclAllReduce", "cudaEventRecord"));
    EXPECT_EQ(run("grep -c ncclAllReduce trace").out, "6\n");
    EXPECT_THAT(scratch.read("trace"), Not(HasSubstr("Synchronize")));
}

}  // namespace
}  // namespace rollcall::testing
