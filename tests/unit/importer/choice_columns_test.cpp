#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "core/algorithm_names.hpp"
#include "log_fixture.hpp"

namespace rollcall::fixture {
namespace {

using ::testing::Each;
using ::testing::Field;

std::string head_with(std::string_view more_titles) {
    return replaced(head(), "#wrong\n", fmt::format("#wrong   {}\n", more_titles));
}

std::string row_with(std::uint64_t bytes, std::string_view end) {
    return replaced(row(bytes), "\n", fmt::format("{}\n", end));
}

std::string rows_with(std::string_view end) { return row_with(1024, end) + row_with(2048, end) + row_with(4096, end); }

void expect_passed_with(const std::string& log, const AlgorithmChoice& choice) {
    const RunRecord record = only_run(log);
    EXPECT_EQ(record.run.verdict, Verdict::pass) << log;
    EXPECT_EQ(record.rows.size(), 6) << log;
    EXPECT_THAT(record.rows, Each(Field(&Row::choice, choice))) << log;
}

TEST(ChoiceColumns, BothPlacementsGetTheChoiceAtTheEndOfTheRow) {
    const std::string header = head_with("algo proto nchannels");
    expect_passed_with(header + rows_with("    RING    SIMPLE    32") + foot(), {"Ring", "Simple", 32});
    expect_passed_with(header + rows_with("  Direct    LL128    2") + foot(), {"Direct", "LL128", 2});
    expect_passed_with(header + rows_with("NVLS_TREE    SIMPLE    16") + foot(), {"NVLSTree", "Simple", 16});
    expect_passed_with(header + rows_with("  Tree  LL  N/A") + foot(), {"Tree", "LL", 0});
    EXPECT_TRUE(only_run(header + rows() + foot()).run.method.shows_algorithm);
}

TEST(ChoiceColumns, ARowWithoutItsChoiceIsKept) {
    for (const std::string_view end : {"", "  N/A  N/A  N/A", "  -  -  -", "  RING  SIM"})
        expect_passed_with(head_with("algo proto nchannels") + rows_with(end) + foot(), {});
}

TEST(ChoiceColumns, TheyAreFoundWithoutTitlesButOtherTextIsNoChoice) {
    expect_passed_with(rows_with("  TREE  LL  4") + foot(), {"Tree", "LL", 4});
    expect_passed_with(rows_with("  N/A  N/A  N/A") + foot(), {});
    expect_passed_with(head() + rows_with("  finished step 4") + foot(), {});
}

TEST(ChoiceColumns, OtherColumnsMayStandBesideThem) {
    expect_passed_with(head_with("| algo proto #channels #warps") + rows_with(" | RING LL 2 16") + foot(),
                       {"Ring", "LL", 2});
    const std::string_view time = "  2025-03-04 05:06:07";
    expect_passed_with(
        head_with("timestamp algo proto nchannels") + rows_with(fmt::format("{} PAT LL 2", time)) + foot(),
        {"PAT", "LL", 2});
    expect_passed_with(
        head_with("algo proto nchannels timestamp") + rows_with(fmt::format(" PAT LL 2{}", time)) + foot(),
        {"PAT", "LL", 2});
}

TEST(ChoiceColumns, EachPlacementMayHaveItsOwn) {
    const RunRecord record = only_run(titles("redop root", "time algbw busbw #wrong algo proto nchannels") +
                                      "8 2 float sum -1 1.0 2.0 3.0 0 TREE LL 1 4.0 5.0 6.0 0 RING LL 2\n");
    ASSERT_EQ(record.rows.size(), 2);
    EXPECT_EQ(describe(record.rows[0].choice), "Tree/LL on 1 channel");
    EXPECT_EQ(describe(record.rows[1].choice), "Ring/LL on 2 channels");
}

TEST(ChoiceColumns, TheJsonHasThemForEachPlacement) {
    const RunRecord record = only_run(
        replaced(replaced(json(), R"("time": 8.25,)", R"("time": 8.25, "algo": "Tree", "proto": "LL", "channels": 4,)"),
                 R"("time": 9,)", R"("time": 9, "algo": null, "proto": null, "channels": null,)"));
    EXPECT_EQ(record.rows.at(0).choice, (AlgorithmChoice{"Tree", "LL", 4}));
    EXPECT_EQ(record.rows.at(1).choice, AlgorithmChoice{});
}

TEST(ChoiceColumns, AFigureTooManyOrTooFewIsNeverReadAsARow) {
    for (const std::string_view end : {" RING LL 2", " N/A N/A N/A"}) {
        for (const std::string_view figures : {"", "3.50 3.50"}) {
            const RunRecord record =
                only_run(head_with("algo proto nchannels") + row_with(1024, end) +
                         replaced(row_with(2048, end), "3.50", figures) + row_with(4096, end) + foot());
            EXPECT_NE(record.run.verdict, Verdict::pass) << figures << end;
            EXPECT_EQ(record.rows.size(), 4) << figures << end;
        }
    }
}

TEST(ChoiceColumns, NcclsLogBetweenThePiecesOfARowChangesNothing) {
    EXPECT_TRUE(rc::check([] {
        const auto gap = [] { return *rc::gen::element<std::string>("", "ash:100:100 [0] NCCL INFO Connected\n"); };
        std::string log = head_with("algo proto nchannels");
        std::vector<AlgorithmChoice> expected;
        for (const std::uint64_t bytes : {1024, 2048, 4096}) {
            const auto algo = *rc::gen::element<std::string>("TREE", "COLLNET_DIRECT", "RING*", "N/A");
            const auto proto = algo == "N/A" ? algo : *rc::gen::element<std::string>("LL", "LL128", "SIMPLE");
            const int channels = algo == "N/A" ? 0 : *rc::gen::element(1, 16, 224);
            log += fmt::format("{:12} {:12} float sum -1", bytes, bytes / 4) + gap();
            log += "  10.00  1.50  2.50  0" + gap();
            log += "  11.00  3.50  4.50  0" + gap();
            log += fmt::format("{:>8}  {:>8}  {:>10}\n", algo, proto, channels == 0 ? algo : std::to_string(channels));
            expected.insert(expected.end(), 2, make_choice(algo, proto, channels));
        }
        const RunRecord record = only_run(log + foot());
        RC_ASSERT(record.run.verdict == Verdict::pass);
        RC_ASSERT(record.rows.size() == expected.size());
        for (std::size_t nth = 0; nth < expected.size(); ++nth) {
            RC_ASSERT(describe(record.rows[nth].choice) == describe(expected[nth]));
            RC_ASSERT(record.rows[nth].busbw == (nth % 2 == 0 ? 2.5 : 4.5));
            RC_ASSERT(record.rows[nth].wrong == 0);
        }
    }));
}

}  // namespace
}  // namespace rollcall::fixture
