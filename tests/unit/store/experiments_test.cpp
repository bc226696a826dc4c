#include <csignal>

#include "core/codec.hpp"
#include "fixture.hpp"
#include "store/run_writer.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

class Experiments : public StoreTest {
protected:
    static std::vector<ExperimentRow> round_of(int number) {
        return {{number, "rails", 1, "node01", 2, 3, "node02", 4, std::uint64_t{1} << 33, 0.1, 2.5, 0, "measured", ""},
                {number, "within", 5, "node03", 6, 7, "node03", 8, 9, 0, 0, 10, "corrupt", "bit 3"}};
    }

    static RunRecord search_of(int rounds) {
        RunRecord record = sample_run("search", 0);
        for (int number = 1; number <= rounds; ++number) {
            for (const ExperimentRow& row : round_of(number)) record.experiments.push_back(row);
        }
        return record;
    }
};

TEST_F(Experiments, ReadBackAsTheyWereWrittenAmongOtherRuns) {
    append(sample_run("before"));
    append(search_of(3));
    append(sample_run("after"));
    for (const RunRecord& run : {sample_run("before"), search_of(3), sample_run("after")})
        EXPECT_EQ(read_run(file, run.run.run_id), run);

    store_runs(scratch / "copy.h5", {read_run(file, "search")});
    EXPECT_EQ(read_run(scratch / "copy.h5", "search"), search_of(3));
}

TEST_F(Experiments, OfAKilledJobComeFromItsLog) {
    const pid_t child = start_child([&] {
        RunWriter writer(file, start_of(search_of(0)));
        writer.log_round(round_of(1));
        writer.log_round(round_of(2));
        raise(SIGKILL);
    });
    ASSERT_EQ(wait_for(child), 128 + SIGKILL);
    EXPECT_THAT(recover_runs(file, false).run_ids, ::testing::ElementsAre("search"));
    const RunRecord stored = read_run(file, "search");
    EXPECT_EQ(stored.experiments, search_of(2).experiments);
    EXPECT_EQ(stored.run.verdict, Verdict::incomplete);
    EXPECT_THAT(stored.findings.back().text, ::testing::HasSubstr("The 4 experiments that it had finished"));
}

TEST_F(Experiments, AJobWronglyTakenForDeadLosesNoLaterRound) {
    {
        RunWriter suspended(file, start_of(search_of(0)));
        suspended.log_round(round_of(1));
        std::filesystem::rename(logs().at(0), store::sibling_of(file, "rows", owner_on_another_host()));
        recover_runs(file, true);
        ASSERT_EQ(read_run(file, "search").experiments, round_of(1));
        suspended.log_round(round_of(2));
    }
    recover_runs(file, false);
    EXPECT_EQ(read_run(file, "search").experiments, search_of(2).experiments);
}

TEST_F(Experiments, ARecordEncodedBeforeTheyExistedStillReads) {
    nlohmann::json old = sample_run("old");
    ASSERT_EQ(old.erase("experiments"), 1U);
    std::string bytes;
    nlohmann::json::to_cbor(old, bytes);
    EXPECT_EQ(decode<RunRecord>(bytes), sample_run("old"));
}

TEST_F(Experiments, ARoundNamesEachColumnOnce) {
    const std::string bytes = encode(search_of(100).experiments);
    EXPECT_EQ(bytes.find("busbw_ab"), bytes.rfind("busbw_ab"));
    EXPECT_EQ(decode<std::vector<ExperimentRow>>(bytes), search_of(100).experiments);
}

}  // namespace
}  // namespace rollcall::testing
