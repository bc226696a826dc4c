#include "login/check/gate/plan.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "login/check/gate/gate.hpp"
#include "login/check/gate/options.hpp"

namespace rollcall::gate {
namespace {

TEST(GateOptions, StoresNothingAndTakes25SecondsByDefault) {
    EXPECT_EQ(parse_options({"--gate"}).time_limit_s, 25);
    EXPECT_FALSE(parse_options({"--gate"}).results);
    EXPECT_FALSE(parse_options({"--gate", "--results", "none"}).results);
    EXPECT_EQ(parse_options({"--time-limit=2m", "--gate"}).time_limit_s, 120);
    EXPECT_EQ(parse_options({"--gate", "--results", "a=b.h5"}).results, "a=b.h5");
}

TEST(GateOptions, RefusesAllElse) {
    using Words = std::vector<std::string>;
    for (const Words& words :
         {Words{"--hosts", "a"}, Words{"--dry-run"}, Words{"--gate=1"}, Words{"extra"}, Words{"--time-limit"},
          Words{"--time-limit", "0"}, Words{"--time-limit", "-1"}, Words{"--results="}, Words{"--results", "--gate"}}) {
        EXPECT_THROW(parse_options(words), UsageError) << words[0];
    }
}

TEST(GateOptions, LeavesHelpAndOtherCommandsToTheUsualParser) {
    EXPECT_TRUE(is_asked_for({"check", "--bogus", "--gate"}));
    EXPECT_FALSE(is_asked_for({"check", "--gate", "--help"}));
    EXPECT_FALSE(is_asked_for({"run", "--", "rollcall", "check", "--gate"}));
    EXPECT_FALSE(is_asked_for({}));
}

TEST(GatePlan, EndsEveryStepInOrderWithinTheLimit) {
    for (const double limit_s : {0.01, 1.0, 15.0, 25.0, 3600.0}) {
        const GateTimes times = plan_times(limit_s);
        EXPECT_GT(times.stop_s, 0);
        EXPECT_LT(times.stop_s, times.kill_s);
        EXPECT_LT(times.kill_s, times.answer_s);
        EXPECT_LT(times.answer_s, limit_s);
        EXPECT_GE(times.stall_s, 5);
    }
}

TEST(GatePlan, LeavesHalfOfTheTimeForStartUpBeforeAStall) {
    for (const double limit_s : {15.0, 25.0, 120.0})
        EXPECT_LT(plan_times(limit_s).stall_s, plan_times(limit_s).stop_s / 2);
}

TEST(GatePlan, KeepsTheChoiceOfGpusButNotTheJobOrItsFiles) {
    const Environment kept{{"CUDA_VISIBLE_DEVICES", "2,3"},
                           {"SLURM_JOB_GPUS", "2,3"},
                           {"NCCL_NVLS_ENABLE", "0"},
                           {"ROLLCALL_TUNING_FILE", "/t.csv"}};
    Environment all = kept;
    for (const char* name : {"SLURM_STEP_ID", "PMIX_RANK", "PMI_FD", "OMPI_COMM_WORLD_SIZE", "NCCL_COMM_ID",
                             "NCCL_TESTS_DEVICE", "NCCL_DEBUG_FILE", "ROLLCALL_RESULTS"})
        all[name] = "1";
    const Environment given = environment_for_tests(all, "/tmp/own");
    EXPECT_EQ(given, environment_for_tests(kept, "/tmp/own"));
    EXPECT_THAT(given, ::testing::IsSupersetOf(kept));
    EXPECT_EQ(given.at("TMPDIR"), "/tmp/own");
    EXPECT_EQ(given.at("PATH"), "/usr/bin:/bin");
}

}  // namespace
}  // namespace rollcall::gate
