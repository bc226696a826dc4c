#include "core/algorithm_names.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

TEST(AlgorithmNames, EverySourceGivesOneSpelling) {
    for (const char* name : {"NVLS_TREE", "nvls_tree", "NVLSTree", " nvls-tree\r"})
        EXPECT_EQ(algorithm_name(name), "NVLSTree");
    EXPECT_EQ(make_choice("COLLNET_DIRECT", "SIMPLE", 4), (AlgorithmChoice{"CollNetDirect", "Simple", 4}));
    EXPECT_EQ(make_choice("pat", "ll128", -1), (AlgorithmChoice{"PAT", "LL128", 0}));
}

TEST(AlgorithmNames, AnUnknownNameIsKeptButAWordForNoValueIsNot) {
    EXPECT_EQ(algorithm_name("MSCCL_pp"), "MSCCL_pp");
    EXPECT_EQ(make_choice("Unknown", "N/A", 0), AlgorithmChoice{});
    EXPECT_EQ(protocol_name("-"), "");
}

TEST(AlgorithmNames, ADescriptionHasOnlyTheKnownPartsOnOneLine) {
    EXPECT_EQ(describe(AlgorithmChoice{"Tree", "LL", 1}), "Tree/LL on 1 channel");
    EXPECT_EQ(describe(AlgorithmChoice{"Tree"}), "Tree");
    EXPECT_EQ(describe(AlgorithmChoice{"", "LL", 4}), "");
    EXPECT_EQ(describe(AlgorithmChoice{"a\nb"}).find('\n'), std::string::npos);
}

TEST(AlgorithmNames, OnlyPartsThatBothSidesKnowCanDiffer) {
    const AlgorithmChoice whole{"Tree", "LL", 4};
    for (const AlgorithmChoice& other : {AlgorithmChoice{}, {"Tree"}, {"Tree", "LL"}, whole})
        EXPECT_FALSE(choices_differ(whole, other) || choices_differ(other, whole));
    for (const AlgorithmChoice& other : {AlgorithmChoice{"Ring"}, {"Tree", "Simple"}, {"Tree", "LL", 2}})
        EXPECT_TRUE(choices_differ(whole, other));
}

TEST(AlgorithmNames, ARangeEndsAtAnotherChoiceOrAtAnUnknownOne) {
    const std::vector<Row> rows{{.bytes = 16, .choice = {"Tree", "LL", 4}},
                                {.bytes = 8, .choice = {"Tree", "LL", 1}},
                                {.bytes = 32},
                                {.bytes = 64, .choice = {"Tree", "LL"}},
                                {.bytes = 128, .choice = {"Tree", "LL", 2}},
                                {.bytes = 128, .choice = {"Ring", "LL", 2}}};
    std::vector<std::string> texts;
    for (const ChoiceRange& range : choices_by_size(rows)) texts.push_back(describe(range));
    EXPECT_THAT(texts, ::testing::ElementsAre("8 B to 16 B: Tree/LL on 1 to 4 channels", "64 B: Tree/LL",
                                              "128 B: Ring/LL or Tree/LL on 2 channels"));
}

}  // namespace
}  // namespace rollcall
