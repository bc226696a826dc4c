#include "login/check/host_kinds.hpp"

#include <gmock/gmock.h>

namespace rollcall::check {
namespace {

using ::testing::ElementsAre;

class HostKinds : public ::testing::Test {
protected:
    HostReport& add(const std::string& name, std::size_t gpus, const std::string& model = "H100", int slots = 0) {
        cluster_.hosts.push_back({.name = name, .slots = slots});
        return survey_.hosts.emplace_back(HostReport{name, "", std::vector(gpus, model), gpus > 0, name});
    }

    /// Each kind as its hosts' names, and then what it seems to lack.
    std::vector<std::string> kinds(const std::map<std::string, int>& allocated = {}) const {
        std::vector<std::string> texts;
        for (const HostKind& kind : host_kinds(cluster_, survey_, allocated)) {
            std::string& text = texts.emplace_back();
            for (const HostSpec& host : kind.hosts) text += host.name;
            if (!kind.missing_gpus.empty()) text += " " + kind.missing_gpus;
        }
        return texts;
    }

    Cluster cluster_;
    Survey survey_;
};

TEST_F(HostKinds, HostsAreGroupedByTheirGpusWithTheLargestKindFirst) {
    add("a", 0);
    add("b", 4, "L40");
    for (const char* name : {"c", "d", "e"}) add(name, 8);
    for (const char* name : {"f", "g"}) add(name, 4);
    add("h", 8).problem = "no route.";
    EXPECT_THAT(kinds(), ElementsAre("cde", "fg", "a shows no GPU, but its peers show some", "b"));
}

TEST_F(HostKinds, OneReplacedGpuDoesNotMakeANewKind) {
    add("a", 8);
    add("b", 8).gpu_models[0] = "A100";
    EXPECT_THAT(kinds(), ElementsAre("ab"));
}

TEST_F(HostKinds, HostsThatSeemToHaveLostGpusAreNotAKindThatCanPass) {
    for (const char* name : {"a", "b", "c"}) add(name, 8);
    for (const char* name : {"d", "e"}) add(name, 7);
    add("f", 4);
    add("g", 0).should_have_gpus = true;
    EXPECT_THAT(kinds(), ElementsAre("abc", "de shows 7 GPUs, but its peers show 8",
                                     "f shows 4 GPUs, but its peers show 8", "g shows no GPU, but should have some"));
}

TEST_F(HostKinds, HostsWithoutGpusAreAKindOnlyIfTheyAreTheMajority) {
    for (const char* name : {"a", "b"}) add(name, 0);
    add("c", 8);
    EXPECT_THAT(kinds(), ElementsAre("ab", "c"));
    add("d", 8);
    EXPECT_THAT(kinds(), ElementsAre("ab shows no GPU, but its peers show some", "cd"));
}

TEST_F(HostKinds, AFewHostsAmongManyMayEachHaveLostHalfOfTheirGpus) {
    for (int host = 0; host < 20; ++host) add(std::to_string(host), 8);
    for (const char* name : {"a", "b"}) add(name, 4);
    EXPECT_EQ(kinds().back(), "ab shows 4 GPUs, but its peers show 8");
}

TEST_F(HostKinds, OneHostWithMoreGpusDoesNotPutTheOthersInDoubt) {
    for (const char* name : {"a", "b"}) add(name, 8);
    add("c", 10);
    EXPECT_THAT(kinds(), ElementsAre("ab", "c"));
}

TEST_F(HostKinds, SlotsOrSlurmSayHowManyGpusAHostShouldHave) {
    add("a", 8);
    add("b", 4, "H100", 4);
    add("c", 2);
    EXPECT_THAT(kinds({{"c", 2}}), ElementsAre("a", "b", "c"));
    EXPECT_THAT(kinds({{"a", 9}, {"c", 2}}), ElementsAre("a shows 8 GPUs, but Slurm allocated 9", "b", "c"));
}

}  // namespace
}  // namespace rollcall::check
