// How findings describe wrong data, and which rank they name.

#include <fmt/format.h>

#include <random>

#include "collectives/layout.hpp"
#include "programs.hpp"
#include "support/stored_runs.hpp"
#include "trace.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

/// The start of a received segment of 512 bytes or more, as FAKE_NCCL_FAULT addresses it.
struct Target {
    std::uint64_t call_bytes;
    std::uint64_t offset;         ///< in that call's output
    std::uint64_t output_offset;  ///< of that call's output, in the rank's
    int sender;
};

/// Avoids data that the rank already has or passes on, since a fault there would have no effect or would reach other
/// ranks.
Target target_in(const Call& call, int faulty_rank, std::mt19937& random) {
    const auto within = [&](std::uint64_t bytes) { return 8 + random() % (bytes - 520) / 8 * 8; };
    const Routine routine = call.collective->routine;
    if (routine == Routine::none || routine == Routine::alltoallv) {
        const Transfer last = call.collective->rounds(call, faulty_rank).back().back();
        const int origin = call.collective->keeps_own_chunk ? static_cast<int>(last.offset / call.count) : last.peer;
        return {last.count, within(call.count), last.offset, origin};
    }
    const Origin origin = expected_output(call, faulty_rank).front().origin;
    if (origin.chunk_count == 0) return {call.count, within(call.count), 0, origin.rank};
    const int sender = static_cast<int>(faulty_rank + 1 + random() % (call.ranks - 1)) % call.ranks;
    return {call.collective->output(call), sender * call.count + within(call.count), 0, sender};
}

/// The `rank` of each finding of the run that was stored last.
std::vector<int> blamed_in(const Scratch& scratch) {
    const std::filesystem::path file = scratch / "results.h5";
    std::vector<int> ranks;
    for (const Finding& finding : read_run(file, list_runs(file).back().run_id).findings) ranks.push_back(finding.rank);
    return ranks;
}

class RandomFaults : public FakeGpuTest, public ::testing::WithParamInterface<const Collective*> {};

// A run injects one fault in each of 24 rows, so the eleven collectives get 1,056. Each --gtest_repeat draws new
// faults.
TEST_P(RandomFaults, EveryFaultIsCaughtClassifiedAndBlamedOnItsRank) {
    const Collective& collective = *GetParam();
    static std::map<const Collective*, int> rounds;
    const std::string seed = fmt::format("{} {}", collective.name, rounds[&collective]++);
    std::seed_seq seeds(seed.begin(), seed.end());
    std::mt19937 random(seeds);
    for (const auto& [kind, diagnosis] : {std::pair("flip", "The data has 1 flipped bit."),
                                          {"drop", "The data was never written."},
                                          {"stale", "The data is stale: "},
                                          {"swap", "The data is misplaced: "}}) {
        const int ranks = static_cast<int>(collective.needs_power_of_two ? 2 << random() % 3 : 2 + random() % 7);
        const int faulty_rank = static_cast<int>(random() % ranks);
        const int root = collective.root == Root::receives ? faulty_rank : (faulty_rank + 1) % ranks;
        const std::uint64_t bytes = std::uint64_t{2048} * ranks * (1 + random() % 3);
        const ReduceOp op = all_reduce_ops[random() % std::size(all_reduce_ops)];
        const Call call{&collective, ranks, DataType::uint8,
                        op,          root,  count_for(collective, ranks, DataType::uint8, bytes)};
        const Target target = target_in(call, faulty_rank, random);

        const Report report = run(fmt::format(
            "FAKE_NCCL_FAULT={},rank={},bytes={},offset={},bit={} with-fake-gpus {}_test -g {} --size {} -d all -o {} "
            "-r {} -n 1 {} --seed {}",
            kind, faulty_rank, target.call_bytes, target.offset, random() % 8, collective.name, ranks, bytes,
            name_of(op), root, random() % 2 == 0 ? "" : "--check-every", random()));

        ASSERT_TRUE(ends_as(report, "CORRUPT"));
        ASSERT_THAT(report.findings(), SizeIs(24)) << report;
        // If only one rank gets the result of a reduction, any rank may have caused a flipped bit or a copy of an
        // input.
        const bool may_be_unattributed = collective.reduces && !collective.shares_output;
        EXPECT_THAT(blamed_in(scratch), Each(::testing::AnyOf(faulty_rank, may_be_unattributed ? -1 : faulty_rank)))
            << report;
        for (const std::string& finding : report.findings()) {
            EXPECT_THAT(finding, AllOf(StartsWith(fmt::format("rank {} on", faulty_rank)), HasSubstr(diagnosis)))
                << report.command;
            const std::uint64_t found_at = std::stoull(finding.substr(finding.find("byte offset ") + 12));
            EXPECT_LT(found_at - (target.output_offset + target.offset), 256U) << finding;
            if (collective.reduces) continue;
            if (collective.shares_output) {
                EXPECT_THAT(finding, ::testing::Not(HasSubstr(fmt::format("rank {}", target.sender))));
            } else {
                EXPECT_THAT(finding, HasSubstr(fmt::format("sent by rank {} on", target.sender)));
            }
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Forensics, RandomFaults,
                         ::testing::ValuesIn(all_collectives().begin(), all_collectives().end()),
                         [](const auto& test) { return std::string(test.param->name); });

using ForensicsOnGpus = FakeGpuTest;
using ForensicsOnMpi = ProgramTest;

// The warm-up and six iterations go by first.
TEST_F(ForensicsOnGpus, AFaultInIteration7Of20IsCaught) {
    const std::string command = "allreduce_test -g 2 --size 4K --placement out ";
    const std::string fault = "FAKE_NCCL_FAULT=stale,rank=2,bytes=4096,offset=64,after=7,times=1";

    for (const char* mode : {"", "-G 1", "--check-every", "--check-every -G 1", "--check-every -z 3 -u 1 -R 1"}) {
        const Report report = on_fake_gpus(2, command + mode, fault);
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(
            report.findings(),
            ElementsAre(AllOf(StartsWith("rank 2 on"), HasSubstr("in iteration 7 of 20. "),
                              HasSubstr("span 256 bytes. The data is stale: it is left over from iteration 6 of 20."),
                              HasSubstr("the fault is on this rank or its link. Drain " + host()))));
        EXPECT_EQ(report.findings().at(0).find("--check-every") != std::string::npos,
                  std::string_view(mode).starts_with("--"));
    }
}

TEST_F(ForensicsOnMpi, AFaultInIteration7Of20IsCaught) {
    const std::string command = "allreduce_test --size 4K --placement out ";
    const Report report = on_mpi(3, command + "--check-every", mpi_fault("flip 1 4096 9 7"));
    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("rank 1 on"), HasSubstr("in iteration 7 of 20. "),
                                                     HasSubstr("1 flipped bit"))));
}

TEST_F(ForensicsOnGpus, CheckingEveryIterationNeitherWaitsNorIsTimed) {
    const Report report = on_fake_gpus(1, "allreduce_test -g 1 --size 4K -n 3 --placement out --check-every -I 1",
                                       "FAKE_NCCL_TRACE=trace FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=70");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.at(0).out.time_us, "70.00");
    // Between two timed calls: verify the output and the input, close the check, poison, fill, and line the ranks up.
    const std::string between = "LaunchKernel LaunchKernel LaunchKernel LaunchKernel LaunchKernel AllReduce";
    EXPECT_EQ(Trace(scratch.read("trace")).timed().functions(),
              fmt::format("{0} {1} {0} {1} {0}", "EventRecord AllReduce EventRecord", between));
}

TEST_F(ForensicsOnGpus, MoreIterationsThanOneBatchAreAllTimedAndChecked) {
    const Report report =
        on_fake_gpus(1, "broadcast_test -g 1 --size 16 -n 1030 --placement out --check-every",
                     "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=5 FAKE_NCCL_FAULT=flip,bytes=16,after=1028");

    EXPECT_EQ(report.lines.at(0).out.time_us + " " + report.lines.at(0).out.wrong, "5.00 3");
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("in iteration 1028 of 1030 and in 2 more")));
}

TEST_F(ForensicsOnGpus, AChangedInputIsBlamedOnItsRankAndNotOnTheReceivers) {
    for (const Collective* collective : all_collectives()) {
        if (collective->keeps_own_chunk) continue;  // it sends from its output
        const Report report = run(fmt::format(
            "FAKE_NCCL_FAULT=input,rank=2,offset=40 with-fake-gpus {}_test -g 4 --size 4K -d int32 -n 1 -r {}",
            collective->name, collective->root == Root::sends ? 2 : 0));
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings().at(0),
                    AllOf(StartsWith("rank 2 on " + host() + " has "), HasSubstr(" in its input buffer at "),
                          HasSubstr("byte offset 40 "), HasSubstr(" wrong data.")));
        // In place, an allreduce leaves no input to look at.
        EXPECT_THAT(blamed_in(scratch), ElementsAre(2, collective->name == "allreduce" ? -1 : 2)) << report;
    }
}

TEST_F(ForensicsOnGpus, AWrongSumFromIntactInputsIsBlamedOnNobody) {
    const std::string fault = "FAKE_NCCL_FAULT=omit,rank=1";
    EXPECT_THAT(on_fake_gpus(1, "allreduce_test -g 3 --size 4K --placement out", fault).findings(),
                ElementsAre(AllOf(HasSubstr("All ranks have the same wrong value and the inputs are intact"),
                                  HasSubstr("Run fabric_test"))));
    for (const char* command : {"reduce_test -g 2", "reduce_test -g 4", "reducescatter_test -g 3"}) {
        on_fake_gpus(1, fmt::format("{} --size 4K -n 1 -d all -o all --seed 1", command), fault + ",length=16");
        EXPECT_THAT(blamed_in(scratch), AllOf(SizeIs(::testing::Gt(100U)), Each(-1))) << command;
    }
}

TEST_F(ForensicsOnGpus, ALongRowEndsSoonAfterItsDataGoesWrong) {
    const Report report = on_fake_gpus(2, "broadcast_test -g 1 --size 16 -n 2000000000 --placement out --check-every",
                                       "FAKE_NCCL_FAULT=flip,rank=1,bytes=16,after=9,times=1");

    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("in iteration 9 of 2000000000")));
}

TEST_F(ForensicsOnGpus, WrongDataIsNotLostToAHangInTheSameRow) {
    const char* const program = "allreduce_test --size 4K --check-every -T 1";
    const auto two = [&](const std::string& first, const std::string& second, const char* flags) {
        return run(fmt::format("with-fake-gpus mpirun -np 1 env {0} {2} {3} : -np 1 env {1} {2} {3}", first, second,
                               program, flags));
    };
    for (const Report& report :
         {two(mpi_fault("stall 0 4096 0 15"), mpi_fault("flip 1 4096 9 7"), "--backend mpi"),
          two("FAKE_NCCL_FAULT=hang,bytes=4096,after=15", "FAKE_NCCL_FAULT=flip,bytes=4096,after=7", "-g 1")}) {
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(),
                    ElementsAre(HasSubstr("no progress"), StartsWith("rank 1 on " + host() + " found wrong data")));
    }
}

TEST_F(ForensicsOnGpus, AWritePastEitherEndIsCaught) {
    for (const auto& [kind, place] : {std::pair("overrun", "past the end"), {"underrun", "before the start"}}) {
        // A row has 22 calls: these are a timed one of the first row, and the check of the last.
        for (const auto& [after, row] :
             {std::pair(7, "1001 B (int8 sum, out of place)"), {87, "(int8 sum, in place)"}}) {
            const Report report =
                on_fake_gpus(1, "allreduce_test -g 2 -b 1001 -e 3001 -i 2000 -d int8 -u 1",
                             fmt::format("FAKE_NCCL_FAULT={},rank=1,after={},times=1,length=3", kind, after));
            EXPECT_TRUE(ends_as(report, "CORRUPT"));
            const std::string start =
                fmt::format("rank 1 on {} has 3 bytes written {} of its output buffer", host(), place);
            EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith(start), HasSubstr(row))));
        }
    }
}

TEST_F(ForensicsOnGpus, AWriteThatReachesTheNextSlotsGuardIsGivenNoDirection) {
    const Report report = on_fake_gpus(1, "allreduce_test -g 2 --size 4K --placement out",
                                       "FAKE_NCCL_FAULT=overrun,rank=1,after=7,times=1,length=4100");

    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("has 4100 bytes written outside its output buffer")));
}

TEST_F(ForensicsOnMpi, AWritePastTheEndIsCaught) {
    EXPECT_THAT(on_mpi(2, "broadcast_test --size 1K --placement in", mpi_fault("flip 1 1024 1024 21")).findings(),
                ElementsAre(HasSubstr("has 1 byte written past the end of its output buffer")));
}

}  // namespace
}  // namespace rollcall::testing
