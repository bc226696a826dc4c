#include <csignal>

#include "fixture.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

class StoredTuning : public StoreTest {
protected:
    const std::vector<TuningRow> candidates{
        {64, {"Ring", "LL", 2}, 0, TuningRow::by_default, 9, 10, 1.5},
        {64, {"Tree", "Simple", 8}, 8, TuningRow::recommended, 9, 8, 1.875, 25, 0.5}};

    static RunRecord untuned() {
        RunRecord record = sample_run("tuned");
        record.rows.at(0).choice = {"Ring", "LL", 2};
        return record;
    }
};

TEST_F(StoredTuning, ReadsBackBetweenOtherRunsAndWhenCondensed) {
    RunRecord record = untuned();
    record.tuning_rows = candidates;
    store_runs(file, {sample_run("before"), record, sample_run("after")});
    EXPECT_EQ(read_run(file, "tuned"), record);
    EXPECT_EQ(read_run(file, "after"), sample_run("after"));
    EXPECT_EQ(ResultsReader(file).condensed_record(1).tuning_rows, candidates);
}

TEST_F(StoredTuning, AKilledJobKeepsItsChoicesAndCandidates) {
    const pid_t child = start_child([&] {
        RunWriter writer(file, untuned());
        for (const TuningRow& row : candidates) writer.log_tuning({row});
        raise(SIGKILL);
    });
    ASSERT_EQ(wait_for(child), 128 + SIGKILL);
    recover_runs(file, false);
    EXPECT_EQ(read_run(file, "tuned").rows, untuned().rows);
    EXPECT_EQ(read_run(file, "tuned").tuning_rows, candidates);
}

TEST_F(StoredTuning, LaterCandidatesReplaceARunThatWasTakenForDead) {
    for (const std::vector<TuningRow>& rows : {std::vector<TuningRow>{}, candidates}) {
        RunWriter(file, untuned()).log_tuning(rows);
        recover_runs(file, false);
        EXPECT_EQ(read_run(file, "tuned").tuning_rows, rows);
    }
}

}  // namespace
}  // namespace rollcall::testing
