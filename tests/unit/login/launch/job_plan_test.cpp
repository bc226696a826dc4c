#include "login/launch/job_plan.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/hosts/hostfile.hpp"
#include "login/launch/survey.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;

class JobPlans : public ::testing::Test {
protected:
    /// The hosts, and the GPUs that each showed.
    void given(std::string_view hosts, const std::vector<int>& gpus) {
        cluster.hosts = parse_host_list(hosts);
        survey.hosts.clear();
        for (std::size_t i = 0; i < gpus.size(); ++i)
            survey.hosts.push_back({cluster.hosts[i].name, "", Argv(gpus[i], "NVIDIA H100"), gpus[i] > 0});
    }

    void allocate(const std::string& hosts) {
        caller.environment = {{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_NODELIST", hosts}};
    }

    CommandBuilder builder() const { return {cluster, settings, caller}; }
    JobPlan plan() const { return plan_test({builder(), survey, {}, "/tmp/job"}, job); }
    JobPlan plan(const CommandJob& command) const { return plan_command({builder(), survey, {}, "/tmp/job"}, command); }
    std::string line(std::size_t number = 0) const { return shell_line(plan().commands.at(number)); }

    HostReport report(const ChildOutcome& answer, std::size_t host = 0) const {
        return read_report(builder(), cluster.hosts[host], answer);
    }

    Cluster cluster{.source = "hosts", .master_port = 29500};
    LaunchSettings settings;
    Caller caller{.host = "login.example", .program_folder = "/opt/bin"};
    Survey survey;
    TestJob job{.test = "allreduce"};
};

TEST_F(JobPlans, OnlyASearchGoesOnWithoutAHostThatFailedTheSurvey) {
    given("a,b,c", {8, 8, 8});
    survey.hosts[1].problem = "cannot be reached.";
    EXPECT_THAT(host_names(reachable_hosts("allreduce", cluster, survey).cluster), ElementsAre("a", "b", "c"));
    const ReachableHosts reachable = reachable_hosts("fabric", cluster, survey);
    EXPECT_THAT(host_names(reachable.cluster), ElementsAre("a", "c"));
    ASSERT_EQ(reachable.unreachable.size(), 1U);
    EXPECT_EQ(reachable.unreachable[0].kind, Verdict::error);
    EXPECT_EQ(reachable.unreachable[0].host, "b");

    for (HostReport& host : survey.hosts) host.problem = "cannot be reached.";
    EXPECT_THAT(host_names(reachable_hosts("fabric", cluster, survey).cluster), ElementsAre("a", "b", "c"));
}

TEST_F(JobPlans, EveryLauncherLetsASearchContinueAfterALostProcess) {
    given("a,b", {8, 8});
    EXPECT_THAT(line(), Not(HasSubstr("--outlive-losses")));
    job.test = "fabric";
    EXPECT_THAT(line(), HasSubstr("--outlive-losses"));
    settings.launcher = LauncherKind::mpirun;
    EXPECT_THAT(line(), HasSubstr("--mca orte_enable_recovery 1 --mca state_base_recoverable 1"));
    EXPECT_THAT(plan_as_text(plan_test({builder(), survey}, job)), Not(HasSubstr("recover")));
    settings.launcher = LauncherKind::srun;
    allocate("a,b");
    EXPECT_THAT(line(), HasSubstr("--kill-on-bad-exit=0 --wait=14400 --no-kill"));
}

TEST_F(JobPlans, TheLauncherIsChosenByTheHostsAndTheAllocation) {
    given("a,b", {8, 8});
    EXPECT_EQ(plan().launcher, LauncherKind::ssh);
    given("a,b", {0, 0});
    EXPECT_EQ(plan().launcher, LauncherKind::mpirun);
    given("login", {8});
    EXPECT_EQ(plan().launcher, LauncherKind::local);
    allocate("a,b,c");
    given("a,b", {8, 8});
    EXPECT_EQ(plan().launcher, LauncherKind::srun);
    given("a,d", {8, 8});
    EXPECT_EQ(plan().launcher, LauncherKind::ssh);
}

TEST_F(JobPlans, TooFewGpusGetAdviceThatAMatrixCanFollowToo) {
    given("a,b", {8, 2});
    job.ranks_per_host = 4;
    EXPECT_EQ(plan().findings.at(0).text,
              "b: 2 GPUs found, but the job needs GPUs 0-3. Check nvidia-smi there, or ask only for GPUs that it has.");
    job.ranks_per_host = 0;
    cluster.hosts[1].slots = 4;
    EXPECT_THAT(plan().findings.at(0).text, HasSubstr("or choose with --gpus or --ranks-per-node."));
}

TEST_F(JobPlans, ThisHostNeedsNoSshdUnlessSshIsAskedFor) {
    given("localhost,b", {2, 2});
    EXPECT_THAT(line(0), AllOf(StartsWith("/opt/bin/rollcall agent"), HasSubstr("MASTER_ADDR=login.example")));
    EXPECT_THAT(line(1), StartsWith("ssh "));
    settings.launcher = LauncherKind::ssh;
    EXPECT_THAT(line(0), StartsWith("ssh "));
    settings.launcher = LauncherKind::local;
    EXPECT_THROW(plan(), UsageError);
}

TEST_F(JobPlans, SshNumbersTheProcessesAcrossHostsAndLeavesHostKeysAlone) {
    given("admin@a:2,b:3,c:1", {8, 8, 8});
    cluster.ssh_key = "/my key";
    EXPECT_THAT(line(0), AllOf(HasSubstr("-i '/my key' -l admin -- a "), HasSubstr("--gpus=0,1 --processes=2 --")));
    EXPECT_THAT(line(2), AllOf(HasSubstr("WORLD_SIZE=6"), HasSubstr("--gpus=0 --processes=1 --first=5")));
    EXPECT_THAT(line(), AllOf(HasSubstr("BatchMode=yes"), Not(HasSubstr("HostKey")), Not(HasSubstr("KnownHosts"))));
    EXPECT_THAT(plan().notes, ElementsAre(HasSubstr("left idle on a, b and c")));
}

TEST_F(JobPlans, EachGpuGetsAProcessUnlessTheTestGroupsThem) {
    given("a,b", {8, 8});
    EXPECT_EQ(plan().processes, 16);
    job.flags = {"-g", "2", "-t2"};
    EXPECT_EQ(plan().processes, 4);
}

TEST_F(JobPlans, AHostWithFewerGpusIsLeftForTheTestToName) {
    given("a,b", {8, 7});
    EXPECT_EQ(plan().processes, 2);
    EXPECT_THAT(line(), Not(HasSubstr("--gpus")));
}

TEST_F(JobPlans, GpusThatAHostLacksStopTheJob) {
    given("a,b", {8, 4});
    job.gpus = {0, 5};
    ASSERT_EQ(plan().findings.size(), 1);
    EXPECT_EQ(plan().findings[0].host, "b");
    EXPECT_THAT(plan().commands, IsEmpty());
    job.ranks_per_host = 3;
    EXPECT_THROW(plan(), UsageError);
}

TEST_F(JobPlans, ThePreflightSeesAllGpusAndExpectsTheSlots) {
    job.test = "preflight";
    given("a:1,b:1", {8, 8});
    EXPECT_THAT(line(), AllOf(Not(HasSubstr("--gpus")), Not(HasSubstr("--expect-ranks"))));
    given("a:8,b:8", {7, 7});
    EXPECT_EQ(plan().processes, 2);
    EXPECT_THAT(line(), HasSubstr("--expect-ranks=16"));
}

TEST_F(JobPlans, ASkipStartsNothingButNeverHidesAFault) {
    given("a,b", {8, 8});
    settings.gpu_filter.skip_on = {"H100"};
    EXPECT_EQ(verdict_of(plan().findings), Verdict::skipped);
    EXPECT_THAT(plan().commands, IsEmpty());
    survey.hosts[1] = {"b", "cannot be reached."};
    EXPECT_EQ(verdict_of(plan().findings), Verdict::error);
}

TEST_F(JobPlans, AStepGetsAllTheGpusOfItsAllocation) {
    given("a,b", {4, 4});
    allocate("a,b");
    caller.environment["SLURM_GPUS_PER_TASK"] = "1";
    EXPECT_THROW(plan(), UsageError);
    caller.slurm_gpus = {{"a", 4}, {"b", 4}};
    EXPECT_THAT(line(), AllOf(StartsWith("env -u SLURM_GPUS_PER_TASK srun"), HasSubstr("--gpus-per-node=4")));
    caller.slurm_gpus["b"] = 2;
    EXPECT_THROW(plan(), UsageError);
}

TEST_F(JobPlans, GpusPerTaskAreKnownByTheirNewerVariableToo) {
    given("a,b", {4, 4});
    allocate("a,b");
    caller.environment["SLURM_TRES_PER_TASK"] = "cpu=2";
    EXPECT_THAT(line(), StartsWith("env -u SLURM_TRES_PER_TASK srun"));
    caller.environment["SLURM_TRES_PER_TASK"] = "cpu=2,gres/gpu=1";
    EXPECT_THROW(plan(), UsageError);
}

TEST_F(JobPlans, AStepInheritsNothingThatSrunRefusesBesideItsFlags) {
    given("a,b", {4, 4});
    allocate("a,b");
    caller.environment.insert({{"SLURM_EXACT", "1"}, {"SLURM_EXCLUSIVE", ""}, {"SLURM_GRES", "gpu:4"}});
    EXPECT_THAT(line(), StartsWith("env -u SLURM_EXACT -u SLURM_EXCLUSIVE -u SLURM_GRES srun"));
}

TEST_F(JobPlans, MpirunRefusesWhatItCannotPassToSsh) {
    settings.launcher = LauncherKind::mpirun;
    given("x@a,y@b", {1, 1});
    EXPECT_THROW(plan(), UsageError);
    given("a,b", {1, 1});
    cluster.ssh_key = "/k -oProxyCommand=x";
    EXPECT_THROW(plan(), UsageError);
}

TEST_F(JobPlans, HydraGetsItsOwnFlags) {
    caller.has_hydra = true;
    given("x@a:2,x@b:2", {0, 0});
    EXPECT_THAT(line(), AllOf(StartsWith("env 'HYDRA_LAUNCHER_EXTRA_ARGS=-T -o BatchMode=yes "),
                              HasSubstr(" -l x' mpirun -launcher ssh -genvnone -wdir / -disable-auto-cleanup "
                                        "-hosts a:2,b:2 -np 4 /opt/bin/rollcall agent ")));
    given("a:2,b:3", {0, 0});
    EXPECT_THAT(line(), AllOf(HasSubstr("-hosts a:2,b:3 -np 2 /opt/"), HasSubstr(" : -np 3 /opt/")));
    settings.launcher = LauncherKind::mpirun;
    EXPECT_THROW(plan({{"train"}}), UsageError);
}

TEST_F(JobPlans, NoCommandLineHoldsAVariableTheTokenOrASecretTag) {
    given("a,b", {2, 2});
    allocate("a,b");
    job.variables = {{"OF_JOB", "hush"}};
    job.tags = {{"api_token", "hush"}};
    job.flags = {"--tag", "from=u?sig=hush"};
    for (const LauncherKind launcher : {LauncherKind::ssh, LauncherKind::srun, LauncherKind::mpirun}) {
        settings.launcher = launcher;
        const CommandBuilder commands = builder();
        const PlanContext context{commands, survey, {.set = {{"NCCL_A", "hush"}}}, "/tmp/job", "hush"};
        const JobPlan test = plan_test(context, job);
        EXPECT_EQ(test.variables, (Environment{{"NCCL_A", "hush"}, {"OF_JOB", "hush"}, {"ROLLCALL_TOKEN", "hush"}}));
        for (const JobPlan& each : {test, plan_command(context, {{"train"}})})
            EXPECT_THAT(shell_line(each.commands.at(0)), AllOf(HasSubstr("-variables="), Not(HasSubstr("hush"))));
    }
    caller.has_hydra = true;
    EXPECT_THAT(line(), AllOf(HasSubstr(" -genvlist OMPI_ROLLCALL_SET_OF_JOB "), Not(HasSubstr("-genvnone"))));
}

TEST_F(JobPlans, SrunGetsThePmiPluginOfTheMpiLibrary) {
    given("a,b", {0, 0});
    allocate("a,b");
    EXPECT_THAT(line(), HasSubstr("--mpi=pmix"));
    caller.has_hydra = true;
    EXPECT_THAT(line(), HasSubstr("--mpi=pmi2"));
}

TEST_F(JobPlans, ACommandIsNotStartedOnHostsThatDifferInGpus) {
    given("a,b", {8, 7});
    ASSERT_EQ(plan({{"train"}}).findings.size(), 1);
    EXPECT_EQ(plan({{"train"}}).findings[0].host, "b");
    EXPECT_THAT(plan({{"train"}, {}, 4}).commands.at(1).back(),
                AllOf(HasSubstr("GPUS_PER_NODE=4"), HasSubstr("NODE_RANK=1"), HasSubstr("NNODES=2")));
}

TEST_F(JobPlans, AHostsAnswerIsReadPastALoginScriptsGreeting) {
    given("a", {});
    const HostReport read = report({0, "GPU cluster: welcome\nHost: ip-1\nGPU 0: H100\nGPU 1: A100\n", ""});
    EXPECT_EQ(read.hostname, "ip-1");
    EXPECT_THAT(read.gpu_models, ElementsAre("H100", "A100"));
    EXPECT_FALSE(report({0, "Host: a\n", ""}).should_have_gpus);
    EXPECT_TRUE(report({0, "Host: a\nProblem: no driver\n", ""}).should_have_gpus);
    EXPECT_THAT(report({0, "Please log in as ubuntu.\n", ""}).problem, Not(IsEmpty()));
    EXPECT_THAT(report({std::nullopt, "", ""}).problem, HasSubstr("no answer in 30 s"));
    EXPECT_THAT(report({std::nullopt, "Host: a\n", ""}).problem, HasSubstr("its GPUs were not listed within 30 s"));
}

TEST_F(JobPlans, HostsWithTheSameProblemShareOneFinding) {
    given("a,b,c", {});
    survey.hosts = {report({255, "", "ssh: connect to host a port 22: No route to host\r\n"}, 0),
                    report({255, "", "ssh: connect to host b port 22: No route to host\r\n"}, 1),
                    report({0, "Host: c\n", ""}, 2)};
    ASSERT_EQ(plan().findings.size(), 1);
    EXPECT_THAT(plan().findings[0].text, AllOf(StartsWith("a and b: cannot be reached"), HasSubstr("No route")));
    cluster.hosts = parse_host_list("c");
    EXPECT_THAT(plan().findings, IsEmpty());
}

TEST(GpuList, TakesNumbersAndRangesInTheirOrder) {
    EXPECT_THAT(parse_gpu_list("4-5, 0,1"), ElementsAre(4, 5, 0, 1));
    for (const char* bad : {"", "0,", "-1", "3-1", "0,0", "a", "0-99999999", "1--2"})
        EXPECT_THROW(parse_gpu_list(bad), UsageError) << bad;
}

TEST(AgentConfig, GpusAreChosenAmongThoseThatTheHostWasGiven) {
    const AgentConfig config{.gpus = {2, 0}};
    const auto visible = [&](const Environment& inherited) {
        return value_of(agent_environment(config, inherited, 0), "CUDA_VISIBLE_DEVICES");
    };
    EXPECT_EQ(visible({}), "2,0");
    EXPECT_EQ(visible({{"CUDA_VISIBLE_DEVICES", "4,5,GPU-6"}}), "GPU-6,4");
    EXPECT_THROW(visible({{"CUDA_VISIBLE_DEVICES", "4,5"}}), Failure);
    EXPECT_THROW(visible({{"CUDA_VISIBLE_DEVICES", ""}}), Failure);
}

TEST(AgentConfig, WordsThatMpirunWouldTakeAreHiddenAndRestored) {
    const Argv command{"run", ":", "", "--mca", "-gmca", "%", "%:", "plain"};
    const Argv words = agent_argv({.command = command});
    EXPECT_THAT(words, AllOf(Not(Contains(":")), Not(Contains("")), Not(Contains("--mca")), IsSupersetOf({"plain"})));
    Argv restored;
    std::transform(words.end() - std::ssize(command), words.end(), std::back_inserter(restored), unescape_from_mpirun);
    EXPECT_EQ(restored, command);
    for (const std::string flag : {"--personality", "--map-by", "--rank-by", "--bind-to", "--runtime-options"})
        EXPECT_EQ(agent_argv({.command = {"run", flag}}).back(), "%" + flag);
}

}  // namespace
}  // namespace rollcall
