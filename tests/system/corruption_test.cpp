#include <fmt/format.h>

#include "collectives/collective.hpp"
#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string text_after(const std::string& text, const std::string& marker) {
    return text.substr(text.find(marker) + marker.size());
}

std::uint64_t differing_bits(const std::string& finding) {
    return std::stoull(text_after(finding, "expected "), nullptr, 16) ^
           std::stoull(text_after(finding, "actual "), nullptr, 16);
}

using WrongDataOnGpus = FakeGpuTest;
using WrongDataOnMpi = ProgramTest;

TEST_F(WrongDataOnGpus, OneFlippedBitIsLocatedAndItsCommandRepeatsIt) {
    const std::string fault = "FAKE_NCCL_FAULT=flip,rank=2,op=max,bytes=4096,offset=1001,bit=3";

    const Report report = on_fake_gpus(2, "allreduce_test -g 4 -b 2K -e 8K -n 2 -o all", fault);

    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    ASSERT_EQ(report.findings().size(), 2U) << report;
    EXPECT_THAT(report.findings(),
                Each(AllOf(StartsWith("rank 2 on " + host() + " has 1 wrong element at 4 KiB (float max"),
                           HasSubstr("byte offset 1000 (element 250)"))));
    const std::string finding = report.findings()[1];
    EXPECT_EQ(differing_bits(finding), 1U << 11);
    EXPECT_EQ(report.lines.size(), 18U);
    EXPECT_THAT(report.after("# Out of bounds values : "), ElementsAre("8 FAILED"));

    const Report repeat = run(fault + " with-fake-gpus " + text_after(finding, "Repeat with: "));
    EXPECT_THAT(repeat.findings(), ElementsAre(finding)) << repeat;
    EXPECT_THAT(run("rollcall show --run last").findings(), ElementsAre(finding));
}

TEST_F(WrongDataOnGpus, AChangedInputAmongSixtyFourRanksGivesOneFindingThatNamesItsRank) {
    const std::string command = "allreduce_test -g 8 --size 1K -n 1 -w 0 --placement out";

    const Report report =
        on_fake_gpus(8, command, "FAKE_GPU_COUNT=64 FAKE_NCCL_FAULT=input,rank=37,bytes=1024,offset=2,bit=6");

    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_EQ(report.after("#  Rank ").size(), 64U);
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(StartsWith("rank 37 on "), HasSubstr("As a result, 64 ranks got wrong data."))));
    EXPECT_EQ(run("rollcall show --run last").findings(), report.findings());
}

TEST_F(WrongDataOnGpus, TheRepeatCommandKeepsTheGpusAndSettings) {
    const Report report = run(
        "CUDA_VISIBLE_DEVICES=4,6 NCCL_ALGO=Tree FAKE_NCCL_FAULT=flip,rank=1 with-fake-gpus allreduce_test --size 1K");

    EXPECT_THAT(report.findings().at(0),
                AllOf(HasSubstr("with: env CUDA_VISIBLE_DEVICES=4,6 NCCL_ALGO=Tree "), HasSubstr("--expect-ranks 2")));
}

TEST_F(WrongDataOnGpus, EveryCollectiveCatchesAFlippedBit) {
    for (const Collective* collective : all_collectives()) {
        const Report report =
            on_fake_gpus(1, fmt::format("{}_test -g 4 --size 4K -n 1 -r 3 --placement out", collective->name),
                         "FAKE_NCCL_FAULT=flip,rank=3,offset=100");
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        if (collective->name == "hypercube") {  // rank 3 passes what it received on to rank 1
            EXPECT_THAT(report.findings(),
                        ElementsAre(AllOf(StartsWith("rank 1 on "), HasSubstr("the fault may be on another rank")),
                                    AllOf(StartsWith("rank 3 on "), HasSubstr("the fault may be on another rank"))));
        } else {
            EXPECT_THAT(report.findings(), ElementsAre(StartsWith("rank 3 on "))) << report;
        }
    }
}

TEST_F(WrongDataOnGpus, ADroppedDoubledSwappedOrStaleChunkIsCaughtInEveryTypeAndOp) {
    for (const std::string kind : {"drop", "stale", "swap", "omit", "double"}) {
        const Report report = on_fake_gpus(1, "allreduce_test -g 3 --size 4K -w 0 -n 1 -d all -o all --seed 1",
                                           fmt::format("FAKE_NCCL_FAULT={},rank=1,offset=512,length=512", kind));
        ASSERT_TRUE(ends_as(report, "CORRUPT"));
        ASSERT_EQ(report.lines.size(), 72U);
        for (const Line& line : report.lines) {
            const bool changes_result = kind != "double" || (line.op != "min" && line.op != "max");
            EXPECT_EQ(line.out.wrong != "0", changes_result) << kind << ' ' << line.type << ' ' << line.op;
            EXPECT_EQ(line.in.wrong != "0", changes_result) << kind << ' ' << line.type << ' ' << line.op;
        }
    }
}

TEST_F(WrongDataOnGpus, RanksThatReceiveTheSameWrongSumAreNotBlamed) {
    const Report report =
        on_fake_gpus(2, "allreduce_test -g 2 --size 4K --placement out", "FAKE_NCCL_FAULT=omit,rank=1");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(StartsWith("ranks 0-3 on "), HasSubstr("This run cannot show on which rank."))));
}

TEST_F(WrongDataOnGpus, EachVerificationCallHasItsOwnData) {
    // The first three calls are the warm-up, the timed call and the first verification call. Each later call repeats
    // the output of the call before it.
    const std::string fault = "FAKE_NCCL_FAULT=stale,rank=0,after=3";
    const std::string command = "allgather_test -g 2 --size 4K -n 1 --placement out -c ";

    EXPECT_TRUE(ends_as(on_fake_gpus(1, command + "1", fault), "PASS"));
    EXPECT_TRUE(ends_as(on_fake_gpus(1, command + "3", fault), "CORRUPT"));
}

TEST_F(WrongDataOnMpi, OneFlippedBitIsLocated) {
    const Report report = on_mpi(3, "allreduce_test -b 1K -e 4K -d half --placement in", mpi_fault("flip 2 2048 7"));

    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    ASSERT_THAT(report.findings(),
                ElementsAre(AllOf(StartsWith("rank 2 on " + host()), HasSubstr("byte offset 6 (element 3)"),
                                  HasSubstr("Repeat with: mpirun -np 3 "))));
    EXPECT_EQ(differing_bits(report.findings()[0]), 0x100U);
}

TEST_F(WrongDataOnMpi, EveryUnwrittenElementIsCounted) {
    const Report report = on_mpi(2, "broadcast_test --size 4K -d int8", mpi_fault("drop 1 4096 96"));

    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_EQ(report.lines.at(0).out.wrong, "88000");
    EXPECT_EQ(report.lines.at(0).in.wrong, "88000");
}

TEST_F(WrongDataOnMpi, EveryProcessExitsWithTheWorstCode) {
    const Report report = on_mpi(3, "sh -c '\"$@\"; echo exit $?' sh allreduce_test --size 1K --min-busbw 1e9",
                                 mpi_fault("flip 1 1024 0"));

    EXPECT_THAT(report.after("exit "), ElementsAre("6", "6", "6")) << report;
}

}  // namespace
}  // namespace rollcall::testing
