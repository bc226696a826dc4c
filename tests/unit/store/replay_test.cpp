#include <csignal>

#include "fixture.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "support/made_up_replay.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

class StoredReplay : public StoreTest {
protected:
    static RunRecord replay_of(int periods) {
        return MadeUpReplay{.periods = periods, .step_noise = 0.1}.record("replay");
    }

    static void log_periods(RunWriter& writer, int periods) {
        for (int period = 0; period < periods; ++period) {
            std::vector<ReplayRow> rows = replay_of(periods).replay_rows;
            std::erase_if(rows, [&](const ReplayRow& row) { return row.period != period; });
            writer.log_period(rows);
        }
    }
};

TEST_F(StoredReplay, ReadsBackBetweenOtherRuns) {
    store_runs(file, {sample_run("before"), replay_of(2), sample_run("after")});
    EXPECT_EQ(read_run(file, "replay"), replay_of(2));
    EXPECT_EQ(read_run(file, "after"), sample_run("after"));
}

TEST_F(StoredReplay, ACondensedRunKeepsOnlyTheRowsOfAllGroups) {
    store_runs(file, {replay_of(2)});
    const std::vector<ReplayRow> rows = ResultsReader(file).condensed_record(0).replay_rows;
    EXPECT_EQ(rows.size(), 8);
    EXPECT_THAT(rows, ::testing::Each(::testing::Field(&ReplayRow::members, "")));
}

TEST_F(StoredReplay, AKilledJobKeepsItsFinishedPeriods) {
    const pid_t child = start_child([&] {
        RunWriter writer(file, replay_of(0));
        log_periods(writer, 2);
        raise(SIGKILL);
    });
    ASSERT_EQ(wait_for(child), 128 + SIGKILL);
    recover_runs(file, false);
    const RunRecord stored = read_run(file, "replay");
    EXPECT_EQ(stored.replay_rows, replay_of(2).replay_rows);
    EXPECT_EQ(stored.run.verdict, Verdict::incomplete);
    EXPECT_THAT(stored.findings.at(0).text, ::testing::HasSubstr("The 74 rows that it had finished"));
}

TEST_F(StoredReplay, LaterPeriodsReplaceARunThatWasTakenForDead) {
    for (const int periods : {1, 2}) {
        {
            RunWriter writer(file, replay_of(0));
            log_periods(writer, periods);
        }
        recover_runs(file, false);
        EXPECT_EQ(read_run(file, "replay").replay_rows, replay_of(periods).replay_rows);
    }
}

}  // namespace
}  // namespace rollcall::testing
