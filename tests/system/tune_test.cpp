// --tune, from the flag to a job that uses the file.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/algorithm_names.hpp"
#include "programs.hpp"
#include "store/results_reader.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::SizeIs;

class Tune : public FakeGpuTest {
protected:
    static constexpr const char* gain = "FAKE_NCCL_GAIN=tree,proto=simple,percent=15,from=16384,to=65536 ";
    static constexpr const char* sizes = " -b 4K -e 256K -f 4";

    /// `job` is what follows `with-fake-gpus`.
    Report modelled(const std::string& settings, const std::string& job) const {
        return run(fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_MODEL=1 {} with-fake-gpus {}", settings, job));
    }

    /// Two ranks of one process, and one size.
    Report tune(const std::string& settings, const std::string& flags = "") const {
        return modelled(settings, "allreduce_test -g 2 --size 64K -n 4 --tune t.csv " + flags);
    }

    RunRecord last_run() const {
        RunRecord last;
        read_runs(
            scratch / "results.h5", [](const RunRecord&) { return true; }, Timings::skip,
            [&](RunRecord record) { last = std::move(record); });
        return last;
    }

    std::vector<std::string> rules() const { return run("grep '^[a-z]' t.csv").after(""); }

    void expect_refusal(const Report& report, const std::string& reason) const {
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(report.err, AllOf(HasSubstr("--tune"), HasSubstr(reason))) << report;
        EXPECT_THAT(report.lines, IsEmpty()) << report;
        EXPECT_FALSE(exists(scratch / "t.csv")) << report;
    }
};

TEST_F(Tune, AJobWithThePluginMakesTheRecommendedChoicesInThePromisedTimes) {
    const std::string settings = std::string(gain) + "FAKE_NCCL_NOISE_PERCENT=3 FAKE_NCCL_SEED=1 ";
    const std::string job = std::string("mpirun -np 2 allreduce_test --placement out") + sizes;
    const Report tuned = modelled(settings, job + " --tune t.csv");
    ASSERT_TRUE(ends_as(tuned, "PASS"));
    EXPECT_THAT(tuned.after("#   "), Contains(MatchesRegex(".* Tree/Simple .* 1[0-9]\\.[0-9]%.*")));
    EXPECT_THAT(tuned.after("# Verified "), ElementsAre(MatchesRegex("[0-9]{3,} of [0-9]{3,} calls.")));
    const RunRecord tuning = last_run();
    EXPECT_EQ(tuning.run.calls.verified, tuning.run.calls.made);
    ASSERT_THAT(tuning.rows, SizeIs(4));
    std::map<std::uint64_t, TuningRow> promised;
    for (const TuningRow& row : tuning.tuning_rows) {
        if (row.outcome == TuningRow::recommended) promised[row.bytes] = row;
    }
    ASSERT_THAT(promised, ElementsAre(::testing::Key(16384), ::testing::Key(65536)));

    // The two variables are used as they were printed.
    const Report used = modelled(
        fmt::format("{} NCCL_TUNER_PLUGIN={} ROLLCALL_TUNING_FILE={}", settings,
                    tuned.after("#   NCCL_TUNER_PLUGIN=").at(0), tuned.after("#   ROLLCALL_TUNING_FILE=").at(0)),
        job);
    ASSERT_TRUE(ends_as(used, "PASS"));
    const std::vector<Row> rows = last_run().rows;
    ASSERT_THAT(rows, SizeIs(4));
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const Row& by_default = tuning.rows[i];
        EXPECT_NE(name_choice(by_default.choice), "Tree/Simple");
        if (!promised.contains(rows[i].bytes)) {
            EXPECT_EQ(rows[i].choice, by_default.choice);
            continue;
        }
        const TuningRow& promise = promised[rows[i].bytes];
        EXPECT_EQ(name_choice(rows[i].choice), "Tree/Simple");
        EXPECT_EQ(rows[i].choice, promise.choice);
        EXPECT_NEAR(rows[i].time_us, promise.time_us, 0.04 * promise.time_us);
        EXPECT_GT(by_default.time_us, 1.1 * rows[i].time_us);
    }
}

TEST_F(Tune, TheFileIsWrittenWhenTheDefaultIsBestAndShowRepeatsTheResult) {
    const Report report = tune("FAKE_NCCL_NOISE_PERCENT=3 FAKE_NCCL_SEED=1");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("# The default is best"), SizeIs(1));
    EXPECT_THAT(scratch.read("t.csv"), HasSubstr("one channel"));
    EXPECT_THAT(rules(), IsEmpty());
    EXPECT_THAT(run("rollcall show results.h5 --run " + last_run().run.run_id).out, HasSubstr("The default is best"));
}

TEST_F(Tune, AGainWithinTheToleranceIsNotRecommended) {
    EXPECT_TRUE(ends_as(tune(gain, "--tolerance 20"), "PASS"));
    EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Tune, EachMeasuredCaseIsAddedWithNcclsOwnNumbers) {
    EXPECT_TRUE(ends_as(tune(gain), "PASS"));
    EXPECT_TRUE(ends_as(tune(gain, "-R 1 -t 2 -g 1"), "PASS"));
    EXPECT_TRUE(ends_as(tune(gain, "-g 3 -G 1"), "PASS"));
    EXPECT_TRUE(ends_as(modelled("FAKE_NCCL_GAIN=ring,proto=simple,percent=15,from=1,to=9999",
                                 "allgather_test -g 3 --size 4000 -n 4 --tune t.csv"),
                        "PASS"));
    EXPECT_THAT(rules(), ::testing::UnorderedElementsAre("allreduce,65536,65536,tree,simple,0,1,2,1,0",
                                                         "allreduce,65536,65536,tree,simple,0,1,2,1,1",
                                                         "allreduce,65536,65536,tree,simple,0,1,3,1,1",
                                                         "allgather,3984,3984,ring,simple,0,1,3,1,0"));
}

TEST_F(Tune, WhatNcclRulesOutIsNeverRun) {
    const std::string fast = "FAKE_NCCL_TRACE=trace FAKE_NCCL_GAIN=tree,proto=ll128,percent=30,from=1,to=99999 ";
    EXPECT_TRUE(ends_as(tune(fast + "FAKE_NCCL_LL128=0"), "PASS"));
    EXPECT_TRUE(ends_as(tune(fast + "NCCL_PROTO=^LL128"), "PASS"));
    EXPECT_THAT(run("grep -ic 'proto=ll128' trace").out, "0\n");
    EXPECT_THAT(rules(), IsEmpty());

    EXPECT_TRUE(ends_as(tune(fast), "PASS"));
    EXPECT_THAT(rules(), ElementsAre(HasSubstr("tree,ll128")));
}

TEST_F(Tune, OnlyWhatNcclAlgoAndNcclProtoLeaveIsTried) {
    const std::string rank = "allreduce_test --size 64K -n 4 --tune t.csv";
    EXPECT_TRUE(ends_as(modelled("NCCL_ALGO=Tree NCCL_PROTO=^LL128", "mpirun -np 2 " + rank), "PASS"));
    const RunRecord record = last_run();
    EXPECT_GT(record.tuning_rows.size(), 1);
    for (const TuningRow& row : record.tuning_rows)
        EXPECT_THAT(name_choice(row.choice), ::testing::AnyOf("Tree/LL", "Tree/Simple"));
}

TEST_F(Tune, ARingThatLosesPrecisionIsNotTried) {
    const std::string job = "--gpus 9 allreduce_test -g 9 -d f8e4m3 --size 1K -n 1 --tune t.csv";
    EXPECT_TRUE(ends_as(modelled("NCCL_PROTO=Simple", job), "PASS"));
    const RunRecord record = last_run();
    EXPECT_GT(record.tuning_rows.size(), 1);
    for (const TuningRow& row : record.tuning_rows) EXPECT_EQ(row.choice.algo, "Tree");
}

TEST_F(Tune, WrongDataNamesTheCombinationWhichIsNotWritten) {
    scratch.write("t.csv", "allreduce,1,1073741824,tree,simple,0,-1,-1\n");
    const Report report = tune(std::string(gain) + "FAKE_NCCL_FAULT=flip,rank=1,algo=tree,proto=simple");
    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("with Tree/Simple")));
    EXPECT_THAT(report.after("# Out of bounds values : "), ElementsAre(MatchesRegex("[1-9][0-9]* FAILED")));
    EXPECT_THAT(rules(), Each(Not(HasSubstr("tree,simple"))));
    EXPECT_THAT(report.out, HasSubstr("# Tree/Simple gave wrong data."));
    const RunRecord record = last_run();
    EXPECT_THAT(record.rows, Each(Field(&Row::wrong, 0)));
    EXPECT_THAT(record.tuning_rows, Contains(Field(&TuningRow::outcome, TuningRow::corrupt)));
}

TEST_F(Tune, NothingIsTunedIfTheDefaultGivesWrongData) {
    EXPECT_TRUE(ends_as(tune("FAKE_NCCL_FAULT=flip,rank=1"), "CORRUPT"));
    EXPECT_FALSE(exists(scratch / "t.csv"));
}

TEST_F(Tune, AHangNamesTheCombinationAndKeepsWhatWasMeasured) {
    const Report report = modelled("FAKE_NCCL_FAULT=hang,algo=tree,proto=simple",
                                   "mpirun -np 2 allreduce_test --size 4K -n 4 -T 3 --tune t.csv");
    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), Contains(HasSubstr("with Tree/Simple")));
    EXPECT_THAT(report.after("# Tuning: "), ElementsAre(HasSubstr("the tuning file was not changed")));
    EXPECT_FALSE(exists(scratch / "t.csv"));
    EXPECT_THAT(last_run().tuning_rows, Contains(Field(&TuningRow::outcome, TuningRow::measured)));
}

TEST_F(Tune, ASitesTunerIsDisplacedOnlyOnRequest) {
    const std::string network = "NCCL_NET_PLUGIN=$FAKE_GPU_LIBS/plugins/libnccl-net-site.so ";
    expect_refusal(tune(network), "libnccl-net-site.so");
    expect_refusal(tune("NCCL_TUNER_PLUGIN=rollcall"), "NCCL_TUNER_PLUGIN=none");

    const Report report = tune(network + "NCCL_TUNER_PLUGIN=none");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(AllOf(HasSubstr("libnccl-net-site.so"), HasSubstr("that tuner's place"))));
}

TEST_F(Tune, TheOldestNcclAndASitesProfilerAreTunedWithoutSeeingTheChoice) {
    for (const char* settings :
         {"FAKE_NCCL_VERSION=22203", "NCCL_PROFILER_PLUGIN=$FAKE_GPU_LIBS/plugins/libnccl-profiler-site.so"}) {
        std::filesystem::remove(scratch / "t.csv");
        EXPECT_TRUE(ends_as(tune(std::string(gain) + settings), "PASS"));
        EXPECT_THAT(rules(), ElementsAre(HasSubstr("allreduce,65536,65536,tree,simple,")));
    }
}

TEST_F(Tune, ALineDoesNotDependOnRegistrationWhereRanksMayDifferInIt) {
    EXPECT_TRUE(ends_as(tune(std::string(gain) + "FAKE_NCCL_VERSION=22602"), "PASS"));
    EXPECT_THAT(rules(), ElementsAre(::testing::EndsWith(",1,-1")));
}

TEST_F(Tune, WhatCannotBeTunedIsRefusedBeforeAnythingRuns) {
    expect_refusal(tune("", "-c 0"), "-c 0");
    expect_refusal(tune("", "-g 1"), "two ranks");
    expect_refusal(tune("", "--tune missing/t.csv"), "missing/t.csv");
    expect_refusal(tune("FAKE_NCCL_VERSION=22105"), "NCCL 2.22");
    expect_refusal(modelled("", "alltoall_test -g 2 --tune t.csv"), "sends and receives");
    expect_refusal(on_mpi(2, "allreduce_test --tune t.csv"), "mpi back end");

    scratch.write("nccl.conf", "NCCL_PROTO=^LL\n");
    expect_refusal(tune("NCCL_CONF_FILE=nccl.conf"), "NCCL_PROTO=^LL turns LL128 on");

    scratch.write("notes.txt", "my,notes\nare,here\n");
    expect_refusal(tune("", "--tune notes.txt"), "notes.txt");
    EXPECT_EQ(scratch.read("notes.txt"), "my,notes\nare,here\n");
}

}  // namespace
}  // namespace rollcall::testing
