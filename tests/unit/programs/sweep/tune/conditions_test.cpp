#include "programs/sweep/tune/conditions.hpp"

#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

TEST(TuningConditions, AProtocolListThatTurnsLl128OnIsRefused) {
    for (const char* list : {"LL128", "ll,ll128,simple", "^LL", "^Simple,LL", "^LL, LL128", "Simple;allreduce:LL128",
                             "^LL128;allgather:^LL"})
        EXPECT_THAT(why_nccl_is_untunable("2.28.9", {{"NCCL_PROTO", list}}), StartsWith("NCCL_PROTO=")) << list;
    for (const char* list :
         {"", "Simple", "LL,Simple", "^LL128", "^ll,ll128", "allreduce:^LL128", "LL;broadcast:Simple"})
        EXPECT_EQ(why_nccl_is_untunable("2.28.9", {{"NCCL_PROTO", list}}), "") << list;
}

TEST(TuningConditions, OtherSettingsAreRefusedOnlyIfTheyOverruleNccl) {
    for (const std::string name : {"NCCL_LL128_C2C", "NCCL_PAT_ENABLE", "NCCL_CTA_POLICY"}) {
        EXPECT_THAT(why_nccl_is_untunable("2.28.9", {{name, "1"}}), StartsWith(name + "=1"));
        EXPECT_EQ(why_nccl_is_untunable("2.28.9", {{name, "0"}}), "");
    }
    EXPECT_EQ(why_nccl_is_untunable("2.22.3", {{"NCCL_PAT_ENABLE", "2"}, {"NCCL_ALGO", "Tree"}}), "");
    EXPECT_THAT(why_nccl_is_untunable("2.21.5", {}), HasSubstr("2.22"));
}

TEST(TuningConditions, FlagsThatConflictAreNamed) {
    const std::vector<std::pair<const char*, const char*>> conflicts = {
        {"--check", "0"},          {"--datatype", "all"}, {"--op", "all"},        {"--root", "all"},
        {"--duration", "1m"},      {"--run-cycles", "0"}, {"--agg-iters", "2"},   {"--cta-policy", "1"},
        {"--local-register", "2"}, {"--split", "host"},   {"--group-hosts", "2"}, {"--csv", "./t.csv"}};
    for (const auto& [flag, value] : conflicts) {
        TestOptions options;
        test_flag(flag).apply(options, value);
        EXPECT_NO_THROW(validate_tuning(options)) << flag;
        tune_flag().apply(options, "t.csv");
        EXPECT_THAT([&] { validate_tuning(options); }, ThrowsMessage<UsageError>(StartsWith("--tune "))) << flag;
    }
}

}  // namespace
}  // namespace rollcall
