// Each row keeps the algorithm, protocol and channels that NCCL chose.

#include <fmt/format.h>

#include "core/algorithm_names.hpp"
#include "programs.hpp"
#include "store/results_reader.hpp"
#include "trace.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::SizeIs;

class Choices : public FakeGpuTest {
protected:
    static constexpr const char* forced = "NCCL_ALGO=Tree NCCL_PROTO=Simple";
    static constexpr const char* summary = "# Algorithm by size: ";

    /// Two ranks of one process, and one small size.
    Report sweep(const std::string& settings, const std::string& flags = "",
                 const std::string& program = "allreduce_test") {
        Report report = run(fmt::format(
            "rm -f trace results.h5; export FAKE_NCCL_TRACE=trace; {} with-fake-gpus {} -g 2 --size 1K -n 3 {}",
            settings, program, flags));
        EXPECT_TRUE(ends_as(report, "PASS"));
        return report;
    }

    RunRecord stored() const {
        RunRecord last;
        read_runs(
            scratch.path() / "results.h5", [](const RunRecord&) { return true; }, Timings::skip,
            [&](RunRecord record) { last = std::move(record); });
        return last;
    }

    std::vector<std::string> stored_names() const {
        const RunRecord record = stored();
        std::vector<std::string> names(record.rows.size());
        std::ranges::transform(record.rows, names.begin(), [](const Row& row) { return name_choice(row.choice); });
        return names;
    }

    Trace trace() const { return Trace(scratch.read("trace")); }
};

TEST_F(Choices, EveryStoredRowHasTheForcedChoice) {
    const Report report = on_fake_gpus(2, "allreduce_test -e 64K -n 2", forced);

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(stored_names(), AllOf(SizeIs(28), Each("Tree/Simple")));
    EXPECT_THAT(report.after(summary), ElementsAre(HasSubstr("8 B to 64 KiB: Tree/Simple on ")));
    EXPECT_THAT(report.out, Not(HasSubstr("nchannels")));
}

TEST_F(Choices, EachRowHasTheChoiceOfItsOwnCallsAndNotOfTheAlignment) {
    EXPECT_TRUE(ends_as(run("FAKE_NCCL_TRACE=trace with-fake-gpus allreduce_test -g 4 -e 16M -f 8 -n 2 --check-every"),
                        "PASS"));

    const RunRecord record = stored();
    const Trace choices = trace().of("ncclChoice");
    ASSERT_GT(choices_by_size(record.rows).size(), 1U);
    for (const Row& row : record.rows) {
        const Trace calls = choices.where("bytes", std::to_string(row.bytes));
        ASSERT_GT(calls.size(), 0U);
        EXPECT_EQ(row.choice, make_choice(calls.values("algo")[0], calls.values("proto")[0],
                                          std::stoi(calls.values("channels")[0])));
    }
}

TEST_F(Choices, EachWayOfCallingIsObservedAndNoTimedCallRaisesAnEvent) {
    for (const char* flags : {"", "-w 0", "-c 0", "-G 2", "-m 3", "-t 2", "-z 3", "-R 1", "--check-every"}) {
        SCOPED_TRACE(flags);
        sweep(forced, fmt::format("--placement out {}", flags));

        EXPECT_THAT(stored_names(), ElementsAre("Tree/Simple"));
        EXPECT_GT(trace().of("ncclProfilerEvent").size(), 0U);
        EXPECT_GT(trace().timed().size(), 0U);
        EXPECT_EQ(trace().timed().of("ncclProfilerEvent").size(), 0U);
    }
}

TEST_F(Choices, ObservingAddsNoCallAndNoSetting) {
    sweep("NCCL_PROFILER_PLUGIN=none");
    const std::size_t calls = trace().of("ncclAllReduce").size();
    EXPECT_EQ(trace().of("ncclProfilerEvent").size(), 0U);
    EXPECT_THAT(stored_names(), ElementsAre("", ""));

    sweep("", "-J run.json");
    EXPECT_EQ(trace().of("ncclAllReduce").size(), calls);
    EXPECT_THAT(stored_names(), ElementsAre(Not(""), Not("")));
    EXPECT_THAT(scratch.read("run.json"), Not(HasSubstr("STATIC_PLUGIN")));
    for (const Fact& fact : stored().facts) EXPECT_THAT(fact.key + fact.value, Not(HasSubstr("PROFILER")));
}

TEST_F(Choices, ASoakAndGroupsThatAgreeKeepTheChoice) {
    for (const char* flags : {"--duration 0.05", "-g 4 --split 'MOD 2'"}) {
        sweep(forced, flags);
        EXPECT_THAT(stored_names(), AllOf(Not(IsEmpty()), Each("Tree/Simple"))) << flags;
    }
}

TEST_F(Choices, GroupsThatDisagreeLeaveItEmpty) {
    const Report report =
        run("with-fake-gpus mpirun -np 4 bash -c '"
            "FAKE_SITE_TUNER=$((OMPI_COMM_WORLD_RANK % 2)),2,1 "
            "NCCL_TUNER_PLUGIN=$FAKE_GPU_LIBS/plugins/libnccl-tuner-site.so "
            "allreduce_test --size 1K -n 2 --split \"MOD 2\"'");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(stored_names(), ElementsAre("", ""));
}

TEST_F(Choices, EachVersionOfTheInterfaceIsRead) {
    for (const int version : {22304, 22403, 22606, 22707, 22803}) {
        sweep(fmt::format("FAKE_NCCL_VERSION={} {}", version, forced));
        EXPECT_THAT(stored_names(), ElementsAre("Tree/Simple", "Tree/Simple")) << version;
        EXPECT_EQ(stored().rows.at(0).choice.channels > 0, version >= 22700) << version;
    }
}

TEST_F(Choices, WhereItCannotBeKnownItIsEmptyAndANoteSaysWhy) {
    const std::array<const char*, 4> cases[] = {{"", "", "sendrecv_test", "sends and receives"},
                                                {"", "-g 1", "allreduce_test", "one rank"},
                                                {"", "-g 1 --backend mpi", "allreduce_test", "mpi back end"},
                                                {"", "-w 0 -c 0", "allreduce_test", "Give -w 1"},
                                                {"", "-w 0 -m 2", "allreduce_test", "Give -w 1"},
                                                {"", "-R 2", "allreduce_test", "symmetric kernels"},
                                                {"", "-G 1 -x 1", "allreduce_test", "outside the graph"},
                                                {"FAKE_NCCL_VERSION=22105", "", "allreduce_test", "Use NCCL 2.23"}};
    for (const auto& [settings, flags, program, reason] : cases) {
        const Report report = sweep(settings, fmt::format("-U 1 {}", flags), program);

        EXPECT_THAT(stored_names(), ElementsAre("", "")) << reason;
        EXPECT_THAT(report.notes(), Contains(AllOf(HasSubstr("algorithm is not recorded"), HasSubstr(reason))));
        EXPECT_THAT(report.lines.at(0).timestamp, MatchesRegex("N/A +N/A +N/A"));
    }
}

TEST_F(Choices, TheSitesProfilerKeepsItsEvents) {
    const std::string plugin = "$FAKE_GPU_LIBS/plugins/libnccl-profiler-site.so";
    for (const std::string& settings :
         {"NCCL_PROFILER_PLUGIN=" + plugin,
          "mkdir lib; cp " + plugin + " lib/libnccl-profiler.so; LD_LIBRARY_PATH=$PWD/lib"}) {
        SCOPED_TRACE(settings);
        const Report report = sweep("rm -f site; export FAKE_SITE_LOG=site; " + settings);

        EXPECT_THAT(scratch.read("site"), HasSubstr("profiler coll"));
        EXPECT_THAT(report.notes(), Contains(HasSubstr("NCCL takes only one profiler")));
        EXPECT_THAT(stored_names(), ElementsAre("", ""));
    }
}

// The stand-in does not read nccl.conf, so it would load only a profiler that the test itself had named.
TEST_F(Choices, AProfilerInNcclConfIsNotOverridden) {
    scratch.write("conf", "NCCL_PROFILER_PLUGIN=inspector\n");

    EXPECT_THAT(sweep("NCCL_CONF_FILE=conf").notes(), Contains(HasSubstr("this job has inspector")));
    EXPECT_EQ(trace().of("ncclProfilerEvent").size(), 0U);

    sweep("NCCL_CONF_FILE=conf NCCL_PROFILER_PLUGIN=STATIC_PLUGIN");
    EXPECT_THAT(stored_names(), ElementsAre(Not(""), Not("")));
}

TEST_F(Choices, TheChoiceOfTheSitesTunerIsRecorded) {
    sweep("FAKE_SITE_TUNER=1,1,1 NCCL_TUNER_PLUGIN=$FAKE_GPU_LIBS/plugins/libnccl-tuner-site.so");

    EXPECT_EQ(stored().rows.at(0).choice, make_choice("Ring", "LL128", 1));
}

TEST_F(Choices, TheTuningFlagAddsThreeColumnsThatShowAndImportKeep) {
    const Report report = sweep(forced, "-U 1 --results results.h5", "all_reduce_perf");

    EXPECT_THAT(report.after("#       size"), ElementsAre(MatchesRegex(".*#wrong +algo +proto +nchannels")));
    EXPECT_THAT(report.lines.at(0).timestamp, MatchesRegex("Tree +Simple +[1-9][0-9]*"));
    EXPECT_THAT(report.after(summary), IsEmpty());
    EXPECT_EQ(run("rollcall show last").lines.at(0).timestamp, report.lines.at(0).timestamp);

    scratch.write("table.log", report.out);
    EXPECT_EQ(run("rm results.h5; rollcall import table.log").exit_code, 0);
    EXPECT_THAT(stored_names(), ElementsAre("Tree/Simple", "Tree/Simple"));
}

TEST_F(Choices, ASlowFindingNamesTheAlgorithm) {
    const Report report = run(fmt::format(
        "{} NCCL_TESTS_MIN_BW=1e9 with-fake-gpus allreduce_test -g 2 --size 1K --min-busbw 1e9 --max-latency 1e-9",
        forced));

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), AllOf(SizeIs(3), Each(HasSubstr("NCCL used Tree/Simple on "))));
}

}  // namespace
}  // namespace rollcall::testing
