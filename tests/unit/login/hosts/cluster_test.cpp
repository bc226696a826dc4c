#include "login/hosts/cluster.hpp"

#include <gmock/gmock.h>
#include <sys/utsname.h>

#include "core/errors.hpp"
#include "login/hosts/hostfile.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

std::string discovered(const HostOptions& options, const Environment& environment = {}) {
    return format_hostfile(discover_cluster(options, environment).hosts);
}

void expect_refusal(const HostOptions& options, const Environment& environment, const std::string& part) {
    EXPECT_THAT([&] { discover_cluster(options, environment); },
                ::testing::ThrowsMessage<UsageError>(::testing::HasSubstr(part)));
}

TEST(Discovery, PrefersAFlagThenTheSchedulerThenThisHost) {
    const testing::Scratch scratch;
    Environment environment{{"SLURM_JOB_NODELIST", "s[1-2]"}, {"PBS_NODEFILE", scratch.write("nodes", "p\np\n")}};
    EXPECT_EQ(discovered({.hosts = "h"}, environment), "h\n");
    EXPECT_EQ(discovered({.hostfile = scratch.write("file", "f")}, environment), "f\n");
    EXPECT_EQ(discovered({}, environment), "s1\ns2\n");
    environment.erase("SLURM_JOB_NODELIST");
    EXPECT_EQ(discovered({}, environment), "p slots=2\n");
    utsname system{};
    uname(&system);
    EXPECT_EQ(discovered({}), std::string(system.nodename) + "\n");
}

TEST(Discovery, TakesEveryComponentOfAHeterogeneousJob) {
    EXPECT_EQ(discovered({}, {{"SLURM_JOB_NODELIST", "a1"},
                              {"SLURM_HET_SIZE", "3"},
                              {"SLURM_JOB_NODELIST_HET_GROUP_0", "a1"},
                              {"SLURM_JOB_NODELIST_HET_GROUP_1", "b[1-2]"},
                              {"SLURM_JOB_NODELIST_HET_GROUP_2", "a1"}}),
              "a1\nb1\nb2\n");
}

TEST(Discovery, NeverFallsBackToThisHostFromASourceThatIsEmpty) {
    const testing::Scratch scratch;
    expect_refusal({.hosts = ""}, {}, "--hosts names no host");
    expect_refusal({.hostfile = scratch.write("file", "# none")}, {}, "file names no host");
    expect_refusal({.hostfile = scratch / "absent"}, {}, "cannot read");
    expect_refusal({.ec2_tag = "Name="}, {}, "has no value");
    expect_refusal({.region = "eu-west-1"}, {}, "--region needs --ec2-tag");
    expect_refusal({.hosts = "a", .hostfile = "b"}, {}, "Give only one");
}

TEST(Discovery, AppliesTheRangeBeforeTheExclusions) {
    EXPECT_EQ(discovered({.hosts = "n[0-5]", .range = parse_node_range("1:4"), .excluded = {"n0,n2"}}), "n1\nn3\n");
    EXPECT_EQ(discovered({.hosts = "n[0-2]", .range = parse_node_range("2:")}), "n2\n");
    EXPECT_EQ(discovered({.hosts = "n[0-2]", .range = parse_node_range(":1")}), "n0\n");
    expect_refusal({.hosts = "n[0-2]", .range = parse_node_range("0:4")}, {}, "has 3 hosts, so use at most 0:3");
    expect_refusal({.hosts = "n[0-2]", .range = parse_node_range("3:")}, {}, "past the last host");
    for (const char* text : {"", "2", "2:2", "3:1", "-1:2", "a:b", "0:1:2", "0-2"}) {
        EXPECT_THROW(parse_node_range(text), UsageError) << text;
    }
}

TEST(Discovery, ExcludesByFileAndByShortName) {
    const testing::Scratch scratch;
    const Cluster cluster = discover_cluster(
        {.hosts = "a.lab,B,c.lab,10.0.0.1",
         .excluded = {scratch.write("bad", "A\nb.lab\n"), scratch.write("empty", ""), "c.other,10,typo"}},
        {});
    EXPECT_EQ(format_hostfile(cluster.hosts), "c.lab\n10.0.0.1\n");
    EXPECT_THAT(cluster.warnings, ::testing::ElementsAre("--exclude: no host is named c.other, 10 and typo."));
    expect_refusal({.hosts = "a", .excluded = {"a"}}, {}, "leaves no host");
    expect_refusal({.hosts = "a", .excluded = {scratch / "absent"}}, {}, "--exclude: cannot read");
    expect_refusal({.hosts = "a", .excluded = {"absent-bad-hosts.txt"}}, {}, "--exclude: cannot read");
}

TEST(Discovery, VariablesFillWhatTheSourceLeavesOpen) {
    const Environment environment{
        {"GPUS_PER_NODE", "8"}, {"SSH_USER", "ops"}, {"MASTER_PORT", "4000"}, {"SSH_KEY_PATH", "/a \"key\""}};
    EXPECT_EQ(discovered({.hosts = "a,me@b:2"}, environment), "ops@a slots=8\nme@b slots=2\n");
    EXPECT_EQ(discover_cluster({.hosts = "a"}, environment).master_port, 4000);
    EXPECT_EQ(discover_cluster({.hosts = "a"}, environment).ssh_key, "/a \"key\"");
    expect_refusal({}, {{"MASTER_PORT", "70000"}}, "MASTER_PORT is '70000'");
    expect_refusal({}, {{"GPUS_PER_NODE", "eight"}}, "GPUS_PER_NODE is 'eight'");
    expect_refusal({}, {{"SSH_USER", "-oX"}}, "SSH_USER: ");
}

TEST(Discovery, ReadsEachHostListOfLsf) {
    const testing::Scratch scratch;
    const Environment jobs[] = {{{"LSB_MCPU_HOSTS", "b2 2 b1 3 "}, {"LSB_DJOB_HOSTFILE", scratch / "unseen"}},
                                {{"LSB_HOSTS", "b2 b2 b1 b1 b1"}},
                                {{"LSB_DJOB_HOSTFILE", scratch.write("hosts", "b2\nb2\nb1\nb1\nb1\n")}}};
    for (const Environment& job : jobs) {
        EXPECT_EQ(discovered({.keeps_cpu_slots = true}, job), "b2 slots=2\nb1 slots=3\n");
        EXPECT_EQ(discover_cluster({}, job).source, "lsf");
    }
    expect_refusal({}, {{"LSB_MCPU_HOSTS", "b1 2 b2"}}, "LSB_MCPU_HOSTS: 'b2' has no count");
    expect_refusal({}, {{"LSB_MCPU_HOSTS", "b1 b2"}}, "LSB_MCPU_HOSTS: the count");
    expect_refusal({}, {{"LSB_JOBID", "5"}}, "this is an LSF job");
}

TEST(Discovery, TakesNoCpuSlotsForGpusFromASchedulersFileThatIsNamed) {
    const testing::Scratch scratch;
    const std::string sge =
        scratch.write("pe", "a 64 gpu.q@a UNDEFINED\nb 2 gpu.q@b <NULL>\nb 2 all.q@b <NULL>\nc 4\n");
    EXPECT_EQ(discovered({.hostfile = sge}, {}), "a\nb\nc slots=4\n");
    EXPECT_EQ(discovered({.hostfile = sge}, {{"GPUS_PER_NODE", "8"}}), "a slots=8\nb slots=8\nc slots=4\n");
    EXPECT_EQ(discovered({.hostfile = sge}, {{"PE_HOSTFILE", sge}}), "a\nb\nc\n");
    EXPECT_EQ(discovered({.hostfile = sge, .keeps_cpu_slots = true}, {}), "a slots=64\nb slots=4\nc slots=4\n");
    const std::string lsf = scratch.write("lsf", "a\na\n");
    EXPECT_EQ(discovered({.hostfile = lsf}, {{"LSB_DJOB_HOSTFILE", lsf}}), "a\n");
    EXPECT_EQ(discovered({.hostfile = lsf}, {{"LSB_DJOB_HOSTFILE", sge}}), "a slots=2\n");
}

TEST(Discovery, ReadsTheHostFileOfGridEngine) {
    const testing::Scratch scratch;
    const Environment job{{"PE_HOSTFILE", scratch.write("pe", "c1 4 a.q@c1 UNDEFINED\nc2 8 a.q@c2 <NULL>\n")}};
    EXPECT_EQ(discovered({.keeps_cpu_slots = true}, job), "c1 slots=4\nc2 slots=8\n");
    EXPECT_EQ(discover_cluster({}, job).source, "sge");
    expect_refusal({}, {{"PE_HOSTFILE", scratch / "unseen"}}, "PE_HOSTFILE: cannot read");
    expect_refusal({}, {{"SGE_ROOT", "/sge"}, {"NHOSTS", "2"}}, "has 2 hosts, but PE_HOSTFILE is not set");
    EXPECT_EQ(discover_cluster({}, {{"SGE_ROOT", "/sge"}, {"NHOSTS", "1"}}).source, "local");
}

TEST(Discovery, ASchedulersCpuSlotsDoNotLimitTheGpusOfARun) {
    EXPECT_EQ(discovered({}, {{"LSB_MCPU_HOSTS", "b1 1 b2 64"}}), "b1\nb2\n");
    EXPECT_EQ(discovered({}, {{"LSB_MCPU_HOSTS", "b1 1"}, {"GPUS_PER_NODE", "4"}}), "b1 slots=4\n");
}

TEST(Discovery, ExcludesAHostThatIsWrittenWithACaret) {
    const testing::Scratch scratch;
    EXPECT_EQ(discovered({.hosts = "n[1-4]", .excluded = {scratch.write("bad", "^n2\nn3\n")}}), "n1\nn4\n");
    EXPECT_EQ(discovered({.hosts = "n[1-4]", .excluded = {"^n[2-3],^n4"}}), "n1\n");
    EXPECT_EQ(discovered({.hosts = "n[1-3],^n2"}), "n1\nn3\n");
}

}  // namespace
}  // namespace rollcall
