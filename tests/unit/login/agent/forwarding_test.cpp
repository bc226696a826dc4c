#include "login/agent/forwarding.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "core/errors.hpp"
#include "login/agent/env_profile.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

Forwarding profile_of(const std::string& text, const Environment& here = {}) {
    std::istringstream bytes(text);
    Forwarding forwarding;
    read_env_profile(bytes, "site.env", here, forwarding);
    return forwarding;
}

TEST(Forwarding, NcclSettingsAndTheLibraryPathAreForwardedButHostSpecificOnesAreNot) {
    const Environment forwarded{{"NCCL_DEBUG", "INFO"},
                                {"FI_PROVIDER", "efa"},
                                {"UCX_TLS", "rc"},
                                {"ROLLCALL_TUNING_FILE", "/shared/tuning.csv"},
                                {"OFI_NCCL_PROTOCOL", "RDMA"},
                                {"NCCL_ALGO", ""},
                                {"LD_LIBRARY_PATH", "/opt/lib"},
                                {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                                {"OMPI_MCA_btl", "^uct"}};
    Environment here = forwarded;
    for (const char* name :
         {"CUDA_VISIBLE_DEVICES", "NCCL_HOSTID", "HOME", "PATH", "AWS_SECRET_ACCESS_KEY", "RANK",
          "OMPI_MCA_ess_base_jobid", "ROLLCALL_RESULTS", "ROLLCALL_RENDEZVOUS", "NCCL_A B", "LD_PRELOAD"}) {
        here[name] = "1";
    }

    EXPECT_EQ(plan_forwarding({}, here).set, forwarded);
}

TEST(Forwarding, AGlobUnsetsInheritedVariablesOnBothHostsButNotThoseOfAProfile) {
    const testing::Scratch scratch;
    const ForwardingOptions options{{scratch.write("a", "NCCL_IB_TC=1\nX=a"), scratch.write("b", "X=${X}b")},
                                    {"NCCL_IB_*"}};

    const Forwarding forwarding =
        plan_forwarding(options, {{"NCCL_IB_HCA", "here"}, {"NCCL_IB_TC", "0"}, {"NCCL_DEBUG", "here"}});

    EXPECT_EQ(apply_forwarding(forwarding, {{"NCCL_IB_SL", "there"}, {"NCCL_DEBUG", "there"}, {"HOME", "/there"}}),
              (Environment{{"NCCL_IB_TC", "1"}, {"NCCL_DEBUG", "here"}, {"HOME", "/there"}, {"X", "ab"}}));
}

TEST(Forwarding, AGlobHoldsNothingThatAShellWouldActOn) {
    for (const char* glob : {"*", "NCCL_?", "FI_[A-E]*", "A[!0-9]"}) EXPECT_EQ(checked_variable_glob(glob), glob);
    for (const char* glob : {"", "A B", "A,B", "$(id)", "A)", "A|B", "-v", "A[", "A]", "A[[B]]", "A=1", "'A'"}) {
        EXPECT_THROW(checked_variable_glob(glob), UsageError) << glob;
    }
}

TEST(Forwarding, AProfileThatIsMissingOrEmptyIsRefused) {
    EXPECT_THROW(profile_of(""), UsageError);
    EXPECT_THAT(
        [] {
            plan_forwarding({{"/no/such.env"}, {}}, {});
        },
        ThrowsMessage<UsageError>(HasSubstr("cannot read /no/such.env")));
}

TEST(EnvProfile, ValuesAreThoseThatAShellWouldGive) {
    const Environment here{{"HOME", "/home/me"}, {"B", "b c"}, {"EMPTY", ""}};
    for (const auto& [line, value] :
         std::vector<std::pair<std::string, std::string>>{{"A=1", "1"},
                                                          {"\xEF\xBB\xBF  export\tA=1  # why\r\n", "1"},
                                                          {"A=", ""},
                                                          {"A==mlx5_0:1,mlx5_1", "=mlx5_0:1,mlx5_1"},
                                                          {"A=^lo#1", "^lo#1"},
                                                          {"A='$(id) \"; #'", "$(id) \"; #"},
                                                          {R"(A="$B \$ \" \n"x\ y)", R"(b c $ " \nx y)"},
                                                          {"A=${B}d$EMPTY", "b cd"},
                                                          {"A=${NONE:-$B}${EMPTY:-e}${B:-$NONE}", "b ceb c"},
                                                          {"A=\"x${NONE:+:$NONE}${B:+:$B}\"", "x:b c"},
                                                          {"A=~/lib:~/more", "/home/me/lib:/home/me/more"},
                                                          {"A=1\nA=${A}2", "12"},
                                                          {"A=0 A=1", "1"}}) {
        EXPECT_EQ(profile_of(line, here).set, (Environment{{"A", value}})) << line;
    }
}

TEST(EnvProfile, ASearchPathNeverGainsTheCurrentFolder) {
    const std::string text = "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/a::/b:";

    EXPECT_EQ(profile_of(text).set.at("LD_LIBRARY_PATH"), "/a:/b");
    EXPECT_EQ(profile_of(text, {{"LD_LIBRARY_PATH", "/c"}}).set.at("LD_LIBRARY_PATH"), "/c:/a:/b");
}

TEST(EnvProfile, UnsetAndExportActInTheOrderOfTheLines) {
    const Forwarding forwarding =
        profile_of("A1=1\nA2=2\nunset A* 'B'\nA2=3\nexport C\nD=${B:-gone}", {{"B", "b"}, {"C", "c"}});

    EXPECT_THAT(forwarding.unset, ElementsAre("A*", "B"));
    EXPECT_EQ(forwarding.set, (Environment{{"A2", "3"}, {"C", "c"}, {"D", "gone"}}));
}

TEST(EnvProfile, WhatItCannotReadIsRefusedWithItsLine) {
    for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
             {"A=$(hostname)", "runs no commands"},
             {"A=\"`hostname`\"", "runs no commands"},
             {"module load cuda", "never run"},
             {"A = 1", "never run"},
             {"1A=1", "never run"},
             {"export A = 1", "no blank beside"},
             {"A=AWS Libfabric", "quote a value"},
             {"A=1;", "';' means something"},
             {"A='1", "closing '"},
             {"A=\"1", "closing \""},
             {"A=1\\", "backslash"},
             {"A=\u201CINFO\u201D", "typographic"},
             {"A=$CUDA_HOME/lib", "$CUDA_HOME is not set"},
             {"A=${B%/*}", "after '$'"},
             {"A=$1", "after '$'"},
             {"A=${B:-${B:-${B:-${B:-${B:-${B:-${B:-${B:-${B:-}}}}}}}}}", "after '$'"},
             {"unset -v A", "not a variable's name"}}) {
        const std::string text = "# a comment\n\n" + line;
        EXPECT_THAT([&] { profile_of(text); },
                    ThrowsMessage<UsageError>(AllOf(StartsWith("site.env, line 3: "), HasSubstr(cause))))
            << line;
    }
}

TEST(EnvProfile, ASettingCannotGrowWithoutBound) {
    std::string text = "A=x\n";
    for (int i = 0; i < 64; ++i) text += "A=$A$A\n";

    EXPECT_THAT([&] { profile_of(text); }, ThrowsMessage<UsageError>(HasSubstr("line 18: the setting is longer")));
    EXPECT_THROW(profile_of("A=" + std::string(70000, 'x')), UsageError);
}

TEST(EnvProfile, TheShippedProfilesLoad) {
    const auto shipped = [](const std::string& name) {
        const Environment stale{{"NCCL_IB_DISABLE", "1"}, {"RDMAV_FORK_SAFE", "1"}};
        return apply_forwarding(plan_forwarding({{ROLLCALL_SOURCE "/jobs/profiles/" + name}, {}}, stale), stale);
    };

    for (const char* name : {"infiniband.env", "roce.env"}) {
        EXPECT_EQ(shipped(name).at("NCCL_NET"), "IB");
        EXPECT_FALSE(shipped(name).contains("NCCL_IB_DISABLE"));
    }
    EXPECT_EQ(shipped("efa.env").at("FI_PROVIDER"), "efa");
    EXPECT_THAT(shipped("efa.env").at("LD_LIBRARY_PATH"), ::testing::EndsWith(":/opt/amazon/efa/lib64"));
    EXPECT_FALSE(shipped("efa.env").contains("RDMAV_FORK_SAFE"));
}

}  // namespace
}  // namespace rollcall
