// What each flag makes the program ask of CUDA and NCCL.

#include <fmt/format.h>

#include "programs.hpp"
#include "trace.hpp"
#include "verified_calls.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

class FlagEffects : public FakeGpuTest {
protected:
    /// One process, one row, two timed iterations.
    Trace traced(const std::string& flags, const std::string& program = "all_reduce_perf") {
        const Report report = run(fmt::format(
            "rm -f trace; FAKE_NCCL_TRACE=trace with-fake-gpus {} --size 1K -n 2 --placement out {}", program, flags));
        EXPECT_TRUE(ends_as(report, "PASS"));
        return Trace(scratch.read("trace"));
    }
};

TEST_F(FlagEffects, AggregationPutsFourCallsInOneGroup) {
    const std::string group = "GroupStart AllReduce AllReduce AllReduce AllReduce GroupEnd";
    EXPECT_EQ(traced("-m 4").timed().functions(), fmt::format("EventRecord {0} {0} EventRecord", group));
    EXPECT_EQ(traced("--agg_iters 2 -n 1", "sendrecv_perf").timed().functions(),
              "EventRecord GroupStart Send Recv Send Recv GroupEnd EventRecord");
}

TEST_F(FlagEffects, AGraphIsCapturedOnceAndReplayedTwice) {
    const Trace trace = traced("-G 2 -n 3");

    // Each launch is verified outside the timed span.
    const std::string launch = "EventRecord GraphLaunch EventRecord";
    EXPECT_THAT(trace.timed().functions(), MatchesRegex(launch + "( LaunchKernel| StreamQuery)+ " + launch));
    EXPECT_EQ(trace.of("cudaStreamEndCapture").size(), 2U);
    EXPECT_EQ(traced("-G 2 -n 3 -c 0").timed().functions(), "EventRecord GraphLaunch GraphLaunch EventRecord");
    // The third launch is the extra call of -c, which also runs as a graph.
    EXPECT_THAT(trace.of("cudaGraphLaunch").values("nccl_calls"), ElementsAre("3", "3", "1"));
}

TEST_F(FlagEffects, EachGpuLaunchesItsGraphFromAThreadOfItsOwn) {
    EXPECT_THAT(traced("--cudagraph 1 -g 3 -c 0").of("cudaGraphLaunch").values("thread"),
                UnorderedElementsAre("0", "1", "2"));
}

TEST_F(FlagEffects, RegistrationCoversAndReleasesEachBuffer) {
    const std::array<const char*, 3> kinds[] = {
        {"-R 1", "ncclCommRegister", "ncclCommDeregister"},
        {"--local_register 2", "ncclCommWindowRegister", "ncclCommWindowDeregister"}};
    for (const auto& [flags, take, release] : kinds) {
        const Trace trace = traced(fmt::format("-g 2 -u 1 {}", flags));
        const std::vector<std::string> buffers = trace.of("ncclMemAlloc").values("pointer");

        ASSERT_THAT(buffers, SizeIs(4));
        EXPECT_THAT(trace.of(take).values("pointer"), UnorderedElementsAreArray(buffers));
        EXPECT_THAT(trace.of(release).values("pointer"), UnorderedElementsAreArray(buffers));
        EXPECT_THAT(trace.of("ncclAllReduce").values("registered"), AllOf(SizeIs(8), Each("1")));
    }
    EXPECT_THAT(traced("").of("ncclAllReduce").values("registered"), AllOf(SizeIs(4), Each("0")));
}

TEST_F(FlagEffects, ARegistrationThatNcclDeclinesIsIncomplete) {
    // From 2.29 the handle is null. Before, it is that of an ordinary registration.
    for (const char* settings :
         {"FAKE_NCCL_VERSION=22902 FAKE_NCCL_NO_WINDOWS=1", "FAKE_NCCL_VERSION=22809 FAKE_NCCL_NO_WINDOWS=1",
          "FAKE_NCCL_VERSION=22707 NCCL_WIN_ENABLE=0"}) {
        const Report report = on_fake_gpus(2, "all_reduce_perf --size 1K -R 2", settings);

        EXPECT_TRUE(ends_as(report, "INCOMPLETE")) << settings;
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("-R 2 was not tested")));
        EXPECT_THAT(report.lines, SizeIs(1));
    }
}

TEST_F(FlagEffects, EarlyNcclVersionsHaveWindowsOnlyWithinOneHost) {
    for (const std::string version : {"FAKE_NCCL_VERSION=22707", "FAKE_NCCL_VERSION=22803"}) {
        // Processes that share a GPU look like separate hosts to NCCL.
        const std::string command = "all_reduce_perf --size 1K -R 2 --share-gpus";
        EXPECT_TRUE(ends_as(on_fake_gpus(2, command, version), "PASS"));
        EXPECT_TRUE(ends_as(on_fake_gpus(2, command, version + " CUDA_VISIBLE_DEVICES=0"), "INCOMPLETE"));
    }
}

TEST_F(FlagEffects, OnlyTheBlockingModesWaitInsideTheTimedLoopAndNoneAllocates) {
    const std::pair<const char*, const char*> loops[] = {
        {"-z 0", "EventRecord AllReduce AllReduce EventRecord"},
        {"-R 1 -M 1 -C 1 -S 1 -u 1 -o mulsum", "EventRecord AllReduce AllReduce EventRecord"},
        {"-I 1", "EventRecord AllReduce EventRecord AllReduce EventRecord"},
        {"-z 1", "EventRecord AllReduce StreamQuery AllReduce StreamQuery EventRecord"},
        {"--blocking 2", "EventRecord AllReduce StreamQuery AllReduce StreamQuery EventRecord"},
        {"-z 3", "EventRecord AllReduce EventRecord StreamQuery StreamQuery EventRecord AllReduce EventRecord"}};
    for (const auto& [flags, functions] : loops) EXPECT_EQ(traced(flags).timed().functions(), functions) << flags;
    const std::string call = "EventRecord AllReduce EventRecord";
    EXPECT_THAT(traced("-z 3 --size 64K").timed().functions(),
                MatchesRegex(call + "( LaunchKernel| StreamQuery)+ " + call));
}

TEST_F(FlagEffects, EachThreadDrivesItsOwnGpus) {
    const Trace trace = traced("-t 2 -g 2");

    for (const char* device : {"0", "1", "2", "3"}) {
        EXPECT_THAT(trace.of("ncclAllReduce").where("device", device).values("thread"),
                    AllOf(SizeIs(4), Each(device[0] < '2' ? "0" : "1")));
    }
    EXPECT_THAT(trace.of("ncclCommInitRankConfig").values("thread"), ElementsAre("0", "0", "0", "0"));
    EXPECT_THAT(traced("--nthreads 2 -g 2 --parallel_init 1").of("ncclCommInitRankConfig").values("thread"),
                UnorderedElementsAre("0", "0", "1", "1"));
}

TEST_F(FlagEffects, TheCtaPolicyReachesNccl) {
    EXPECT_THAT(traced("").of("ncclCommInitRankConfig").values("cta_policy"), ElementsAre("-1"));
    EXPECT_THAT(traced("--cta_policy 0").of("ncclCommInitRankConfig").values("cta_policy"), ElementsAre("0"));
    const Trace creation = traced("-x 2").of("ncclCommInitRankConfig");
    EXPECT_THAT(creation.values("cta_policy"), ElementsAre("2"));
    EXPECT_THAT(creation.values("nvlink_centric"), ElementsAre("1"));
}

TEST_F(FlagEffects, NoVariableOverridesHowTheCommunicatorsAreMade) {
    const auto with_variables = [&](const std::string& command) {
        return run(
            "rm -f trace; NCCL_COMM_BLOCKING=0 NCCL_CTA_POLICY=1 NCCL_COMM_ID=127.0.0.1:1 FAKE_NCCL_VERSION=22809 "
            "FAKE_NCCL_TRACE=trace with-fake-gpus --gpus 2 " +
            command + " --size 4K");
    };
    const auto values = [&](const char* function, const char* key) {
        return Trace(scratch.read("trace")).of(function).values(key);
    };
    const auto ignored = [](const Report& report) {
        EXPECT_TRUE(ends_as(report, "PASS"));
        return report.after("# Note: NCCL_");
    };
    EXPECT_THAT(ignored(with_variables("allreduce_test")), ElementsAre(HasSubstr("COMM_BLOCKING=0 was ignored")));
    EXPECT_THAT(values("ncclCommInitRankConfig", "blocking"), ElementsAre("1", "1"));
    EXPECT_THAT(values("ncclCommInitRankConfig", "cta_policy"), ElementsAre("1", "1"));
    EXPECT_THAT(values("ncclGetUniqueId", "fixed"), ElementsAre("1"));

    EXPECT_THAT(ignored(with_variables("allreduce_test -x 0 --split %2")), SizeIs(3));
    EXPECT_THAT(values("ncclCommInitRankConfig", "cta_policy"), ElementsAre("0", "0"));
    EXPECT_THAT(values("ncclGetUniqueId", "fixed"), ElementsAre("0", "0"));

    with_variables("fabric_test -n 1 --tolerance 99");
    EXPECT_THAT(values("ncclCommInitRankConfig", "blocking"), AllOf(Contains("1"), Each("1")));
    EXPECT_THAT(values("ncclGetUniqueId", "fixed"), AllOf(Contains("0"), Each("0")));
}

TEST_F(FlagEffects, AllWorkGoesOnTheNullStreamWhenAsked) {
    const Trace trace = traced("--stream_null 1 -g 2");

    EXPECT_EQ(trace.of("ncclAllReduce").where("null_stream", "1").size(), 8U);
    EXPECT_EQ(trace.where("null_stream", "0").size(), 0U);
    EXPECT_EQ(traced("-y 0").where("null_stream", "1").size(), 0U);
}

TEST_F(FlagEffects, MisalignmentCountsInElements) {
    for (const auto& [type, skew] : {std::pair("half", 6U), {"double", 24U}}) {
        const Trace calls = traced(fmt::format("--unalign 3 -d {}", type)).of("ncclAllReduce");
        ASSERT_EQ(calls.size(), 4U);
        for (const char* side : {"send", "recv"}) {
            for (const std::string& address : calls.values(side))
                EXPECT_EQ(std::stoull(address, nullptr, 16) % 256, skew);
        }
    }
}

TEST_F(FlagEffects, UnderNcclTestsNamesAnInPlaceTimeIncludesNoCopy) {
    EXPECT_EQ(traced("--placement in", "alltoall_perf").timed().of("cudaMemcpyAsync").size(), 0U);
    EXPECT_EQ(traced("--placement in -g 1", "alltoall_test").timed().of("cudaMemcpyAsync").size(), 2U);
}

// The buffers have 16 KiB of guards.
TEST_F(FlagEffects, TheMemoryReportGivesEachStage) {
    const Report report =
        on_fake_gpus(2, "all_reduce_perf --size 1M -n 1 --memory 1", "FAKE_NCCL_MEMORY=1024,3145728@1");

    EXPECT_THAT(report.after("# GPU memory usage     : "),
                ElementsAre("Initialization 3.00 MB | User-Allocated 2.02 MB | Collective 3.00 MB | Total  8.02 MB"));
}

TEST_F(FlagEffects, AFeatureThatNcclLacksNamesTheVersionThatHasIt) {
    const std::tuple<const char*, int, const char*> gates[] = {
        {"-R 1", 21900, "2.19"}, {"-R 2", 22700, "2.27"}, {"-x 1", 22700, "2.27"}, {"-x 2", 22800, "2.28"}};
    for (const auto& [flag, version, name] : gates) {
        const std::string command = fmt::format("all_reduce_perf --size 1K {}", flag);
        const Report older = on_fake_gpus(2, command, fmt::format("FAKE_NCCL_VERSION={}", version - 95));
        EXPECT_TRUE(ends_as(older, "ERROR"));
        EXPECT_THAT(older.findings(),
                    ElementsAre(AllOf(HasSubstr(flag), HasSubstr(fmt::format("needs NCCL {}", name)))));
        EXPECT_TRUE(ends_as(on_fake_gpus(2, command, fmt::format("FAKE_NCCL_VERSION={}", version)), "PASS"));
    }
    EXPECT_TRUE(ends_as(on_fake_gpus(2, "alltoall_perf --size 1K -G 2 -t 2 -p 1 -V 16 -D 0", "FAKE_NCCL_VERSION=21801"),
                        "PASS"));
}

TEST_F(FlagEffects, EveryCollectiveIsVerifiedInEveryMode) {
    for (const char* name : {"reduce_scatter", "broadcast", "alltoallv", "gather", "hypercube"}) {
        for (const char* flags : {"-g 2 -G 2 -m 2 -R 2 -u 1", "-t 2 -p 1 -z 1 -m 3 -y 1 -I 1 -R 1"}) {
            const Report report =
                on_fake_gpus(2, fmt::format("{}_perf -b 1K -e 4K -f 4 -n 2 -o all -r 3 {}", name, flags));
            ASSERT_TRUE(passes_with_every_call_verified(report));
            EXPECT_THAT(report.after("# Back end: "), ElementsAre(HasSubstr("4 ranks")));
        }
    }
}

TEST_F(FlagEffects, CorruptionIsFoundInEveryModeAndItsCommandKeepsTheMode) {
    for (const char* flags : {"-G 2", "-t 2", "-m 2 -z 3", "-u 1"}) {
        const Report report = on_fake_gpus(2, fmt::format("all_reduce_perf --size 1K -n 2 --placement out {}", flags),
                                           "FAKE_NCCL_FAULT=flip,rank=1,offset=8");
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(),
                    ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr("offset 8 "), HasSubstr(flags))));
    }
}

TEST_F(FlagEffects, AThreadThatFailsOrHangsEndsTheJob) {
    const Report failed = on_fake_gpus(2, "all_reduce_perf --size 1K -t 2", "FAKE_NCCL_FAULT=error,rank=3,after=3");
    EXPECT_TRUE(ends_as(failed, "ERROR"));
    EXPECT_THAT(failed.findings(), ElementsAre(HasSubstr("rank 3 on " + host())));

    const Report hung =
        on_fake_gpus(1, "all_reduce_perf --size 1K -g 2 -G 2 -T 1", "FAKE_NCCL_FAULT=hang,rank=1,after=3");
    EXPECT_TRUE(ends_as(hung, "HUNG"));
    EXPECT_THAT(hung.findings(), Contains(HasSubstr("timing 1 KiB")));
}

}  // namespace
}  // namespace rollcall::testing
