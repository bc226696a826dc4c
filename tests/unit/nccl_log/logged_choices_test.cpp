#include "nccl_log/logged_choices.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "nccl_log/nccl_summary.hpp"
#include "nccl_log/nccl_summary_json.hpp"
#include "support/nccl_logs.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string chosen(std::uint64_t bytes, std::string_view algo, std::string_view proto = "LL", int last_channel = 3,
                   std::string_view collective = "AllReduce") {
    return fmt::format("oak:7:7 [0] NCCL INFO {}: {} Bytes -> Algo {} proto {} channel{{Lo..Hi}}={{0..{}}}\n",
                       collective, bytes, algo, proto, last_channel);
}

std::vector<LoggedChoice> choices_in(const std::string& log) { return testing::summary_of(log).choices; }

TEST(LoggedChoices, EachFormOfTheLineIsRead) {
    const std::pair<std::string, LoggedChoice> forms[] = {
        {"12.5 getAlgoInfo:1188 NCCL TRACE 64 Bytes -> Algo 0 proto 0 time 8.4", {"", "Tree", "LL", 64, 64, 0, 0, 1}},
        {"NCCL INFO 64 Bytes -> Algo 5 proto 2 time 34.6", {"", "NVLSTree", "Simple", 64, 64, 0, 0, 1}},
        {"NCCL INFO AllGather: 64 Bytes -> Algo 6 proto 2 time 3.0", {"AllGather", "PAT", "Simple", 64, 64, 0, 0, 1}},
        {"NCCL INFO Reduce: 64 Bytes -> Algo COLLNET_DIRECT proto LL128 channel{Lo..Hi}={4..15}",
         {"Reduce", "CollNetDirect", "LL128", 64, 64, 12, 12, 1}},
        {"NCCL INFO AllReduce [Symmetric]: 64 Bytes -> Kernel AllReduce_AGxLL_R nchannels 2 nthreads 512",
         {"AllReduce", "Symmetric AllReduce_AGxLL_R", "", 64, 64, 2, 2, 1}},
        {"NCCL INFO AlltoAll [Copy Engine]: 64 Bytes -> cudaMemcpy", {"AlltoAll", "Copy engine", "", 64, 64, 0, 0, 1}}};
    for (const auto& [text, expected] : forms)
        EXPECT_THAT(choices_in("oak:7:7 [0] " + text + "\r\n"), ElementsAre(expected)) << text;
}

TEST(LoggedChoices, ATracedCopyOfALineIsNotCountedAgain) {
    EXPECT_THAT(choices_in("oak:7:7 [0] 1.5 f:1 NCCL TRACE 8 Bytes -> Algo 0 proto 0 time 8.4\n" + chosen(8, "TREE")),
                ElementsAre(LoggedChoice{"AllReduce", "Tree", "LL", 8, 8, 4, 4, 1}));
}

TEST(LoggedChoices, RangesEndWhereTheChoiceChanges) {
    const NcclLogSummary summary =
        testing::summary_of(chosen(1 << 20, "RING", "SIMPLE", 15) + chosen(8, "TREE", "LL", 0) + chosen(1024, "TREE") +
                            chosen(1 << 30, "TREE") + chosen(64, "RING", "LL", 0, "AllGather"));
    EXPECT_THAT(describe_logged_choices(summary),
                ElementsAre("NCCL's algorithm and protocol, by collective and size:",
                            "AllGather       64 B                    Ring/LL on 1 channel (1 line)",
                            "AllReduce       8 B to 1 KiB            Tree/LL on 1 to 4 channels (2 lines)",
                            "                1 MiB                   Ring/Simple on 16 channels (1 line)",
                            "                1 GiB                   Tree/LL on 4 channels (1 line)"));
    EXPECT_EQ(nlohmann::json::parse(format_nccl_json(summary))["algorithms"][1],
              nlohmann::json::parse(R"({"collective": "AllReduce", "min_bytes": 8, "max_bytes": 1024, "algo": "Tree",
                                        "proto": "LL", "min_channels": 1, "max_channels": 4, "lines": 2})"));
    EXPECT_THAT(describe_logged_choices(testing::summary_of("oak:7:7 [0] NCCL INFO Using network IB\n")), IsEmpty());
}

TEST(LoggedChoices, ALineThatWasCutShortGivesNoWrongValue) {
    const std::string line = chosen(4096, "NVLS_TREE", "LL128", 15);
    for (std::size_t length = 0; length + 1 < line.size(); ++length) {
        for (const LoggedChoice& choice : choices_in(line.substr(0, length)))
            EXPECT_EQ(choice, (LoggedChoice{"AllReduce", "NVLSTree", "LL128", 4096, 4096, 0, 0, 1})) << length;
    }
}

TEST(LoggedChoices, MemoryIsBoundedAndNoLineGoesUncounted) {
    ChoiceTally sizes;
    ChoiceTally names;
    for (std::size_t nth = 1; nth <= ChoiceTally::max_entries + 3; ++nth) {
        sizes.take(fmt::format("{} Bytes -> Algo 1 proto 2 time 1.0", nth));
        names.take(fmt::format("8 Bytes -> Algo A{} proto 2 time 1.0", nth));
    }
    EXPECT_THAT(sizes.ranges(), ElementsAre(LoggedChoice{"", "Ring", "Simple", 1, 10'003, 0, 0, 10'003}));
    EXPECT_EQ(names.ranges().size(), ChoiceTally::max_entries);
    EXPECT_EQ(names.unlisted_lines(), 3);
}

TEST(LoggedChoices, EveryLineIsInARangeHoweverTheLogIsDivided) {
    EXPECT_TRUE(rc::check([] {
        const auto calls = *rc::gen::arbitrary<std::vector<std::tuple<std::uint32_t, bool, bool>>>();
        std::string halves[2];
        for (const auto& [bytes, is_tree, is_first] : calls)
            halves[is_first ? 0 : 1] += chosen(bytes, is_tree ? "TREE" : "RING");
        NcclLog log = testing::nccl_log_of(halves[1]);
        log.merge(testing::nccl_log_of(halves[0]));
        const std::vector<LoggedChoice> ranges = log.summary().choices;
        RC_ASSERT(ranges == choices_in(halves[0] + halves[1]));
        std::uint64_t lines = 0;
        for (const LoggedChoice& range : ranges) lines += range.lines;
        RC_ASSERT(lines == calls.size());
        for (const auto& call : calls) {
            RC_ASSERT(std::ranges::any_of(ranges, [&](const LoggedChoice& range) {
                return range.min_bytes <= std::get<0>(call) && std::get<0>(call) <= range.max_bytes &&
                       (range.algo == "Tree") == std::get<1>(call);
            }));
        }
    }));
}

}  // namespace
}  // namespace rollcall
