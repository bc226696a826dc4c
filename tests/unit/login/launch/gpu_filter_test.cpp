#include "login/launch/gpu_filter.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* a100 = "NVIDIA A100-SXM4-80GB";
constexpr const char* h100 = "NVIDIA H100 80GB HBM3";

TEST(GpuFilter, AModelMatchesByWholeWords) {
    for (const char* wanted : {"A100", "a100", "A100 80GB", "A100-80GB", a100})
        EXPECT_TRUE(is_gpu_model(a100, wanted)) << wanted;
    for (const char* wanted : {"A10", "100", "A100 40GB", "A100 PCIe", ""})
        EXPECT_FALSE(is_gpu_model(a100, wanted)) << wanted;
    EXPECT_FALSE(is_gpu_model("NVIDIA RTX A1000", "A100"));
    EXPECT_FALSE(is_gpu_model("NVIDIA A10G", "A10"));
    EXPECT_FALSE(is_gpu_model("NVIDIA L40S", "L4"));
    EXPECT_FALSE(is_gpu_model("GH100", "H100"));
    EXPECT_FALSE(is_gpu_model("NVIDIA H200", "H20"));
    EXPECT_FALSE(is_gpu_model("NVIDIA GH200 480GB", "H200"));
    EXPECT_TRUE(is_gpu_model("NVIDIA H100 PCIe", "H100"));
}

TEST(GpuFilter, AListIsSplitAtCommas) {
    std::vector<std::string> models{"V100"};
    add_gpu_models(models, "A100, H100 PCIe");

    EXPECT_THAT(models, ElementsAre("V100", "A100", "H100 PCIe"));
    for (const char* list : {"", "A100,", "--", "A10*"}) EXPECT_THROW(add_gpu_models(models, list), UsageError) << list;
}

TEST(GpuFilter, ItSkipsWhenEveryGpuIsRuledOut) {
    const std::vector<HostGpuModels> hosts{{"n1", {a100, a100}}, {"n2", {a100}}};

    EXPECT_EQ(decide_by_gpu({{"A100"}, {}}, hosts).reason,
              "--skip-on-gpu A100 rules out the NVIDIA A100-SXM4-80GB on n1 and n2.");
    EXPECT_TRUE(decide_by_gpu({{"V100", "A100"}, {}}, hosts).skips);
    EXPECT_TRUE(decide_by_gpu({{}, {"H100", "A10"}}, hosts).skips);
    EXPECT_TRUE(decide_by_gpu({{"80GB"}, {"A100"}}, hosts).skips);
    for (const GpuFilter& filter : {GpuFilter{}, {{"A10"}, {}}, {{}, {"H100", "A100"}}}) {
        EXPECT_FALSE(decide_by_gpu(filter, hosts).skips);
        EXPECT_EQ(decide_by_gpu(filter, hosts).reason, "");
    }
}

TEST(GpuFilter, MixedGpusAreAllTestedWithANote) {
    for (const GpuFilter& filter : {GpuFilter{{"A100"}, {}}, {{}, {"H100"}}}) {
        for (const GpuDecision& decision :
             {decide_by_gpu(filter, {{"n1", {h100}}, {"n2", {a100}}}), decide_by_gpu(filter, {{"n2", {a100, h100}}})}) {
            EXPECT_FALSE(decision.skips);
            EXPECT_THAT(decision.reason, HasSubstr("on n2, but not every GPU"));
        }
    }
}

TEST(GpuFilter, NothingIsSkippedIfAHostsGpuModelIsUnknown) {
    using Models = std::vector<std::string>;
    for (const GpuFilter& filter : {GpuFilter{{"A100"}, {}}, {{}, {"H100"}}}) {
        for (const Models& models : {Models{}, {""}, Models{a100, ""}, {"NVIDIA Graphics Device"}, {"Unknown"}}) {
            const GpuDecision decision = decide_by_gpu(filter, {{"n1", {a100}}, {"n2", models}});
            EXPECT_FALSE(decision.skips);
            EXPECT_THAT(decision.reason, HasSubstr("model on n2 is unknown"));
        }
        EXPECT_FALSE(decide_by_gpu(filter, {}).skips);
    }
}

}  // namespace
}  // namespace rollcall
