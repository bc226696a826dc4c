#include "judge/faults.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/blamed_parts.hpp"
#include "core/condensed.hpp"
#include "core/fabric_record.hpp"
#include "core/gpu_faults.hpp"
#include "core/node_names.hpp"

namespace rollcall {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

/// A run that has passed on the hosts n0, n1 and so on, with two GPUs each.
RunRecord passed_run(const std::string& test, int hosts) {
    RunRecord record{.run = {.run_id = "id",
                             .test = test,
                             .backend = "nccl",
                             .ranks = 2 * hosts,
                             .hosts = hosts,
                             .started = "2026-01-01T00:00:00Z",
                             .finished = "2026-01-01T00:01:00Z",
                             .verdict = Verdict::pass,
                             .command = test + "_test",
                             .seed = 7,
                             .calls = {10, 10}}};
    for (int rank = 0; rank < 2 * hosts; ++rank) {
        const std::string host = fmt::format("n{}", rank / 2);
        const std::string uuid = fmt::format("GPU-{}", rank);
        record.ranks.push_back({rank, host, rank % 2, uuid, "", "H100"});
        record.parts.push_back({.kind = Part::gpu_kind,
                                .host = host,
                                .name = fmt::format("GPU {}", rank % 2),
                                .serial = rank == 1 ? "" : fmt::format("S{}", rank),
                                .uuid = uuid});
    }
    return record;
}

/// With a rank of -1, the finding names no host.
void add_finding(RunRecord& record, Verdict kind, int rank, const Diagnosis& diagnosis) {
    record.findings.push_back({.kind = kind,
                               .rank = rank,
                               .host = rank < 0 ? "" : record.ranks[rank].host,
                               .text = "text",
                               .diagnosis = diagnosis});
    record.run.verdict = verdict_of(record.findings);
    identify_blamed_parts(record);
}

std::vector<std::string> fault_lines(const RunRecord& record) {
    std::vector<std::string> lines;
    for (const Fault& fault : faults_of(record))
        lines.push_back(fmt::format("{} {}: {}", fault.host, name_faulty_part(fault), fault.diagnosis.symptom));
    return lines;
}

std::vector<std::string> statuses_in(const std::vector<HostResult>& results) {
    std::vector<std::string> statuses(results.size());
    std::ranges::transform(results, statuses.begin(), &HostResult::status);
    return statuses;
}

std::vector<std::string> statuses_of_run(const RunRecord& record) { return statuses_in(host_results_of(record)); }

TEST(Faults, AreOnlyTheFaultyPartsWithTheGravestFirst) {
    RunRecord record = passed_run("burn", 5);
    add_finding(record, Verdict::slow, 1, part_fault("slow", "step"));
    add_finding(record, Verdict::incomplete, 2, busy_gpu());
    add_finding(record, Verdict::error, 4, setup_problem("no library", "step"));
    add_finding(record, Verdict::error, 6, unknown_cause("a call failed", "step"));
    add_finding(record, Verdict::corrupt, 8, part_fault("wrong", "step"));
    add_finding(record, Verdict::corrupt, 8, part_fault("wrong", "step"));
    EXPECT_THAT(fault_lines(record), ElementsAre("n4 GPU 0: wrong", "n0 GPU 1: slow"));
}

TEST(Faults, OfAnOlderFileFollowFromTheVerdictAndHaveTheRunsTime) {
    RunRecord record = passed_run("allreduce", 3);
    add_finding(record, Verdict::incomplete, 0, {});
    add_finding(record, Verdict::hung, -1, {});
    add_finding(record, Verdict::corrupt, 3, {});
    EXPECT_THAT(fault_lines(record), ElementsAre("n1 GPU 1: wrong data in allreduce"));
    EXPECT_EQ(faults_of(record).at(0).diagnosis.unix_time_s, 1767225600);
    EXPECT_NE(faults_of(record).at(0).diagnosis.next_step, "");
}

TEST(Faults, WrongDataThatNamesNoRankIsAFaultOnlyOnASingleHost) {
    for (const int hosts : {1, 2}) {
        RunRecord record = passed_run("allreduce", hosts);
        add_finding(record, Verdict::corrupt, -1, unknown_cause("wrong data", "run fabric_test"));
        EXPECT_THAT(faults_of(record), SizeIs(hosts == 1 ? 1 : 0));
        EXPECT_THAT(statuses_of_run(record), Each(hosts == 1 ? "bad" : "untested"));
    }
}

TEST(Faults, ThatAllHostsShareBlameNoneUnlessTheGpusCountedThem) {
    RunRecord record = passed_run("burn", 3);
    add_finding(record, Verdict::slow, 0, part_fault("20% slower", "step"));
    add_finding(record, Verdict::slow, 2, part_fault("21% slower", "step"));
    EXPECT_THAT(faults_of(record), SizeIs(2));
    add_finding(record, Verdict::slow, 4, part_fault("9% slower", "step"));
    EXPECT_THAT(faults_of(record), IsEmpty());
    EXPECT_THAT(statuses_of_run(record), Each("untested"));
    for (const int rank : {0, 2, 4}) add_finding(record, Verdict::error, rank, uncorrected_ecc_errors());
    EXPECT_THAT(statuses_of_run(record), Each("bad"));
}

TEST(Faults, OfAFabricSearchFollowItsHostStatuses) {
    RunRecord record = passed_run("fabric", 4);
    add_finding(record, Verdict::hung, 0, unknown_cause("a process crashed", "step"));
    add_finding(record, Verdict::error, 2, {});
    set_host_statuses(record, {{"n0", "", false, "lost"}, {"n2", "", true}, {"gone", "", false, "GPUs unusable"}});
    EXPECT_THAT(fault_lines(record), ElementsAre("n0 GPU 0: a process crashed", "gone host: GPUs unusable"));
    EXPECT_THAT(statuses_of_run(record), ElementsAre("bad", "untested", "good", "untested", "bad"));
    EXPECT_EQ(fault_lines(condensed(record)), fault_lines(record));
}

TEST(Faults, NameTheirPartsInShort) {
    const auto gpu = [](const char* name) { return Part{.kind = Part::gpu_kind, .name = name}; };
    const Part nic{.kind = Part::nic_kind, .name = "mlx5_3"};
    EXPECT_EQ(name_faulty_part({.parts = {gpu("GPU 0"), gpu("GPU 1"), gpu("GPU 2")}}), "GPUs 0-2");
    EXPECT_EQ(name_faulty_part({.parts = {gpu("GPU 0000:18:00.0")}}), "GPU 0000:18:00.0");
    EXPECT_EQ(name_faulty_part({.parts = {nic, gpu("GPU 3")}}), "GPU 3 and NIC mlx5_3");
    EXPECT_EQ(name_faulty_part({.parts = {{.kind = Part::host_kind}}}), "host");
}

TEST(RepeatCommand, NamesThreeHealthyPartnersAndOnlyTheFlagsThatShapeTheTest) {
    RunRecord record = passed_run("allreduce", 1024);
    record.run.command = "/opt/allreduce_test --results=/tmp/r.h5 --expect-ranks 2048 --split 'MOD 2' -e 1G --tag=a=b";
    record.facts = {{"", "NCCL_ALGO", "Ring;Tree"}, {"", "NCCL_DEBUG", "INFO"}, {"n500", listed_name_key, "gpu-500"}};
    add_finding(record, Verdict::corrupt, 1001, part_fault("wrong", "step"));
    add_finding(record, Verdict::incomplete, 2, busy_gpu());
    const std::string expected =
        "rollcall run allreduce --hosts gpu-500,n0,n2,n3 --ranks-per-node 2 -x 'NCCL_ALGO=Ring;Tree' -- "
        "--split 'MOD 2' -e 1G --seed 7";
    EXPECT_EQ(faults_of(record).at(0).repeat_command, expected);
    EXPECT_EQ(faults_of(condensed(record)).at(0).repeat_command, expected);

    record.run.command = "broadcast_test -r 100";
    record.facts.clear();
    EXPECT_THAT(faults_of(record).at(0).repeat_command, StartsWith("rollcall run allreduce --hosts 'n[0-1023]' "));
}

TEST(RepeatCommand, NeedsNoPartnerForAGpusOwnErrorsAndKeepsTheChoiceOfGpus) {
    RunRecord record = passed_run("burn", 3);
    record.parts[2].name = "GPU 4";
    record.parts[3].name = "GPU 5";
    add_finding(record, Verdict::error, 3, uncorrected_ecc_errors());
    EXPECT_EQ(faults_of(record).at(0).repeat_command, "rollcall run burn --hosts n1 --gpus 4,5");
}

TEST(HostResults, ClearTheOtherHostsOnlyIfTheRunWentOn) {
    const auto after = [](const char* test, Verdict kind, const Diagnosis& diagnosis) {
        RunRecord record = passed_run(test, 2);
        add_finding(record, kind, 2, diagnosis);
        return statuses_of_run(record);
    };
    EXPECT_THAT(after("burn", Verdict::slow, thermal_slowdown()), ElementsAre("good", "bad"));
    EXPECT_THAT(after("burn", Verdict::incomplete, busy_gpu()), ElementsAre("good", "untested"));
    EXPECT_THAT(after("preflight", Verdict::error, setup_problem("limit", "step")), ElementsAre("good", "untested"));
    EXPECT_THAT(after("allreduce", Verdict::incomplete, busy_gpu()), Each("untested"));
    EXPECT_THAT(after("burn", Verdict::hung, part_fault("hangs", "step")), ElementsAre("untested", "bad"));
    EXPECT_THAT(after("burn", Verdict::error, uncorrected_ecc_errors()), ElementsAre("untested", "bad"));
}

TEST(HostResults, ClearNoHostOfARunThatWasKilledSkippedOrCondensed) {
    RunRecord record = passed_run("allreduce", 2);
    EXPECT_THAT(statuses_of_run(record), ElementsAre("good", "good"));
    EXPECT_THAT(statuses_of_run(condensed(record)), Each("untested"));
    record.run.finished.clear();
    EXPECT_THAT(statuses_of_run(record), ElementsAre("untested", "untested"));

    RunRecord skipped = passed_run("allreduce", 0);
    skipped.facts = {{"a.example", listed_name_key, "a"}};
    add_finding(skipped, Verdict::skipped, -1, {});
    EXPECT_THAT(host_results_of(skipped),
                ElementsAre(HostResult{"a.example", "a", "untested", "allreduce ended as SKIPPED"}));
}

TEST(HostResults, CompareEachHostsSlowestGpuWithGpusOfItsModel) {
    RunRecord record = passed_run("burn", 4);
    record.ranks[6].model = record.ranks[7].model = "A100";
    for (int rank = 0; rank < 8; ++rank) {
        const double rate = rank >= 6 ? 300 : 700;
        record.burn_rows.push_back(
            {.rank = rank, .phase = BurnRow::compute, .work = "bf16", .rate = rank == 3 ? 560 : rate});
    }
    const std::vector<HostResult> results = host_results_of(record);
    EXPECT_DOUBLE_EQ(results[0].compute, 1);
    EXPECT_DOUBLE_EQ(results[1].compute, 0.8);
    EXPECT_DOUBLE_EQ(results[3].compute, 1);
    EXPECT_EQ(results[0].network, 0);
    EXPECT_EQ(results[0].gpus, "S0 GPU-1");
}

TEST(HostResults, DoNotLowerAHostsNetworkForItsSlowPartner) {
    RunRecord record = passed_run("fabric", 3);
    for (const auto& [a, b] : {std::pair(0, 2), std::pair(0, 4), std::pair(2, 4)}) {
        const double rate = b == 4 ? 10 : 40;
        record.experiments.push_back({.scope = ExperimentRow::rails,
                                      .rank_a = a,
                                      .rank_b = b,
                                      .busbw_ab = rate,
                                      .busbw_ba = 40,
                                      .outcome = ExperimentRow::measured});
    }
    const std::vector<HostResult> results = host_results_of(record);
    EXPECT_DOUBLE_EQ(results[0].network, 1);
    EXPECT_DOUBLE_EQ(results[2].network, 0.25);
}

TEST(HostResults, CompareTheGroupsOfASplitJobAtTheLargestSize) {
    RunRecord record = passed_run("allreduce", 3);
    for (Rank& rank : record.ranks) rank.group = rank.rank / 2;
    const auto group = [](int number, double busbw) { return GroupRow{.group = number, .ranks = 2, .busbw = busbw}; };
    record.rows = {{.bytes = 8, .groups = {group(0, 1), group(1, 9), group(2, 9)}},
                   {.bytes = 64, .groups = {group(0, 100), group(1, 50), group(2, 100)}}};
    EXPECT_DOUBLE_EQ(host_results_of(record)[0].network, 1);
    EXPECT_DOUBLE_EQ(host_results_of(record)[1].network, 0.5);
}

TEST(HostResults, OfSeveralRunsAreGoodOnlyIfEveryRunThatAppliesClearedTheHost) {
    const std::vector<std::vector<HostResult>> runs{
        {{"a.example", "a", "good", "", 0.99, 0, "S1"}, {"b", "", "bad", "slow"}, {"c", "", "good"}, {"x", "", "bad"}},
        {{"a.example", "a", "good", "", 0, 0.98}, {"b", "", "good"}},
        untested_hosts({"b", "c"}, "left out")};
    EXPECT_THAT(
        combine_host_results({"a", "b", "c", "d"}, runs),
        ElementsAre(HostResult{"a.example", "a", "good", "", 0.99, 0.98, "S1"}, HostResult{"b", "", "bad", "slow"},
                    HostResult{"c", "", "untested", "left out"}, HostResult{"d", "", "untested", "no test ran there"}));
}

}  // namespace
}  // namespace rollcall
