#include "login/check/gate/answer.hpp"

#include <gmock/gmock.h>

#include "core/blamed_parts.hpp"
#include "core/diagnosis.hpp"
#include "core/fact_keys.hpp"
#include "core/matrix_plan.hpp"
#include "judge/faults.hpp"
#include "login/check/gate/stored_gate.hpp"

namespace rollcall::gate {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

RunRecord passing_run(const std::string& test, int gpus) {
    RunRecord record{.run = {.run_id = test,
                             .test = test,
                             .backend = "nccl",
                             .ranks = gpus,
                             .hosts = 1,
                             .started = "2026-01-31T12:00:00Z",
                             .finished = "2026-01-31T12:00:05Z",
                             .verdict = Verdict::pass}};
    for (int gpu = 0; gpu < gpus; ++gpu) {
        const std::string uuid = "GPU-" + std::to_string(gpu);
        record.ranks.push_back({.rank = gpu, .host = "n1", .device = gpu, .uuid = uuid});
        record.parts.push_back(
            {.kind = Part::gpu_kind, .host = "n1", .name = "GPU " + std::to_string(gpu), .uuid = uuid});
        for (const char* phase : {BurnRow::compute, BurnRow::memory, BurnRow::collectives}) {
            if (test == "burn") record.burn_rows.push_back({.rank = gpu, .phase = phase, .operations = 4});
        }
    }
    return record;
}

GateRuns passing_gate(int gpus = 4) { return {{passing_run("preflight", gpus), passing_run("burn", gpus)}}; }

void add_finding(RunRecord& record, Verdict kind, int rank, Diagnosis diagnosis) {
    record.findings.push_back(
        {.kind = kind, .rank = rank, .host = "n1", .text = "text", .diagnosis = std::move(diagnosis)});
    record.run.verdict = verdict_of(record.findings);
    identify_blamed_parts(record);
}

GateRuns gate_with_slow_gpu_1() {
    GateRuns runs = passing_gate();
    add_finding(runs.records[1], Verdict::slow, 1, part_fault("30% slower", "check its cooling"));
    return runs;
}

TEST(GateAnswer, SaysWhatPassed) {
    EXPECT_EQ(decide(passing_gate()),
              (Answer{Status::healthy, "OK: 4 GPUs passed the preflight, the load and the collectives"}));
    GateRuns one = passing_gate(1);
    one.records[1].burn_rows.pop_back();
    EXPECT_EQ(decide(one), (Answer{Status::healthy, "OK: 1 GPU passed the preflight and the load"}));
}

TEST(GateAnswer, IsNotHealthyIfAnyWorkIsMissing) {
    for (std::size_t row = 0; row < passing_gate().records[1].burn_rows.size(); ++row) {
        GateRuns runs = passing_gate();
        runs.records[1].burn_rows[row].operations = 0;
        EXPECT_EQ(decide(runs).status, Status::unknown) << row;
    }
    EXPECT_EQ(decide({}).status, Status::unknown);
    EXPECT_EQ(decide({{passing_run("preflight", 4)}}).status, Status::unknown);
    EXPECT_EQ(decide({{passing_run("preflight", 4), passing_run("burn", 3)}}).status, Status::unknown);
    GateRuns unfinished = passing_gate();
    unfinished.records[1].run.finished.clear();
    EXPECT_EQ(decide(unfinished).status, Status::unknown);
}

TEST(GateAnswer, NamesTheGravestFaultWhateverElseHappened) {
    GateRuns runs = passing_gate();
    add_finding(runs.records[0], Verdict::error, 0, busy_gpu());
    add_finding(runs.records[1], Verdict::error, 1, part_fault("too hot", "check the fans"));
    add_finding(runs.records[1], Verdict::corrupt, 2, part_fault("wrong products", "replace the GPU"));
    runs.interruption = time_ran_out(runs);
    EXPECT_EQ(decide(runs), (Answer{Status::faulty, "FAULT: GPU 2: wrong products; replace the GPU"}));
}

TEST(GateAnswer, BlamesNoHostForABusyGpuASettingOrASlowStart) {
    for (const Diagnosis& diagnosis :
         {busy_gpu(), setup_problem("no NCCL", "install it"), unknown_cause("start-up did not finish", "")}) {
        GateRuns runs = passing_gate();
        add_finding(runs.records[0], diagnosis.cause.empty() ? Verdict::hung : Verdict::error, 0, diagnosis);
        EXPECT_EQ(decide(runs).status, Status::unknown);
        EXPECT_THAT(decide(runs).line, HasSubstr(diagnosis.symptom));
    }
}

TEST(GateAnswer, GivesTheMessageOfACallThatFailedForNoKnownReason) {
    GateRuns runs = passing_gate();
    add_finding(runs.records[1], Verdict::error, 0, unknown_cause("a call failed", "read the finding"));
    runs.records[1].findings[0].text = "rank 0 on n1: ncclAllReduce failed: system error.";
    EXPECT_EQ(decide(runs), (Answer{Status::unknown, "UNKNOWN: ncclAllReduce failed: system error."}));
}

TEST(GateAnswer, SaysWhenTimeRanOut) {
    GateRuns runs = passing_gate();
    runs.interruption = time_ran_out(runs);
    EXPECT_EQ(decide(runs), (Answer{Status::unknown, "UNKNOWN: time ran out during start-up; raise --time-limit"}));
    runs.records[1].facts.push_back({"", burn_started_key, "1"});
    EXPECT_THAT(time_ran_out(runs), HasSubstr("during the load"));
}

TEST(GateAnswer, BlamesASlowGpuOnlyIfASecondTestFindsTheSameOneSlow) {
    GateRuns runs = gate_with_slow_gpu_1();
    EXPECT_TRUE(needs_speed_test(runs));
    EXPECT_FALSE(needs_speed_test(passing_gate()));
    EXPECT_EQ(decide(runs).status, Status::unknown);

    runs.records.push_back(passing_run("burn", 4));
    EXPECT_FALSE(needs_speed_test(runs));
    EXPECT_THAT(decide(runs).line, HasSubstr("UNKNOWN: GPU 1 seemed slow"));
    add_finding(runs.records[2], Verdict::slow, 2, part_fault("20% slower", ""));
    EXPECT_EQ(decide(runs).status, Status::unknown);
    add_finding(runs.records[2], Verdict::slow, 1, part_fault("29% slower", ""));
    EXPECT_EQ(decide(runs), (Answer{Status::faulty, "FAULT: GPU 1: 30% slower; check its cooling"}));
}

TEST(GateAnswer, IsOneShortLineOfAscii) {
    for (std::size_t length = 0; length < 100; ++length) {
        const Answer answer = make_answer(Status::usage, "a\nb\x1b" + std::string(length, 'x') + "é");
        EXPECT_THAT(answer.line, ::testing::MatchesRegex("USAGE: [ -~]{1,73}"));
        EXPECT_THAT(with_remark(answer, "not stored").line, EndsWith(" (not stored)"));
        EXPECT_LE(with_remark(answer, "not stored").line.size(), 80U);
    }
}

TEST(StoredGate, IsACheckOfOneHostThatLinksItsTests) {
    const std::vector<RunRecord> records = records_to_store(passing_gate(), {.run_id = "own"}, "n1");
    ASSERT_EQ(records.size(), 3U);
    EXPECT_EQ(matrix_link_in(records[0].facts), (MatrixLink{"own", MatrixLink::preflight}));
    EXPECT_EQ(matrix_link_in(records[1].facts), (MatrixLink{"own", 1}));
    EXPECT_TRUE(is_check(records[2].run));
    EXPECT_EQ(records[2].run.verdict, Verdict::pass);
    EXPECT_EQ(records[2].host_results.at(0).status, HostResult::good);
}

TEST(StoredGate, BlamesNoHostThatTheGateDidNotBlame) {
    for (const GateRuns& runs : {gate_with_slow_gpu_1(), GateRuns{{passing_run("preflight", 4)}}, GateRuns{}}) {
        const std::vector<RunRecord> records = records_to_store(runs, {.run_id = "own"}, "n1");
        for (const RunRecord& record : records) EXPECT_THAT(faults_of(record), IsEmpty());
        EXPECT_EQ(records.back().run.verdict, Verdict::incomplete);
        EXPECT_EQ(records.back().host_results.at(0).status, HostResult::untested);
    }
}

}  // namespace
}  // namespace rollcall::gate
