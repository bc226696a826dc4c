#include "store/check_writer.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>

#include "core/condensed.hpp"
#include "fixture.hpp"
#include "judge/faults.hpp"
#include "store/posix.hpp"
#include "store/unstored.hpp"
#include "store/whole_runs.hpp"
#include "support/made_up_check.hpp"

namespace rollcall::testing {
namespace {

class StoredCheck : public StoreTest {
protected:
    static constexpr int large = max_hosts_stored_whole + 1;

    /// Returns the folder of the whole runs.
    std::filesystem::path store_check(const MadeUpCheck& made) const {
        CheckWriter writer(file, made.check);
        for (const RunRecord& stage : made.stages) writer.add_stage(stage);
        writer.publish(made.check);
        return writer.whole_runs();
    }

    template <class Reader>
    static std::vector<RunRecord> all_runs_in(Reader&& reader) {
        std::vector<RunRecord> runs(reader.size());
        for (std::size_t number = 0; number < runs.size(); ++number)
            runs[number] = reader.record(number, Timings::read);
        return runs;
    }

    static std::vector<RunRecord> runs_of(MadeUpCheck made) {
        made.stages.push_back(made.check);
        return made.stages;
    }
};

TEST_F(StoredCheck, OfFewHostsIsWholeInTheResultsFile) {
    const MadeUpCheck made = made_up_check(0, 5);
    EXPECT_EQ(store_check(made), "");
    EXPECT_TRUE(all_runs_in(ResultsReader(file)) == runs_of(made));
    EXPECT_THAT(logs(), ::testing::IsEmpty());
}

TEST_F(StoredCheck, OfManyHostsIsCondensedInTheResultsFileAndReadsBackWhole) {
    const MadeUpCheck made = made_up_check(0, large);
    EXPECT_EQ(store_check(made), scratch / "results.h5.runs");
    // This also shows that the benchmark's shortcut gives what a check stores.
    EXPECT_TRUE(all_runs_in(ResultsReader(file)) == runs_of(made_up_condensed_check(0, large)));
    EXPECT_TRUE(all_runs_in(ResultsWithLogs(file)) == runs_of(made));

    std::filesystem::rename(file, scratch / "old.h5");
    EXPECT_TRUE(all_runs_in(ResultsWithLogs(scratch / "old.h5")) == runs_of(made));
    std::filesystem::rename(scratch / "results.h5.runs", scratch / "old.h5.runs");
    EXPECT_TRUE(all_runs_in(ResultsWithLogs(scratch / "old.h5")) == runs_of(made));
}

TEST_F(StoredCheck, IsReadOnlyFromAFolderOfRunsBesideTheResultsFile) {
    const RunRecord stage = made_up_check(0, 2).stages.front();
    const auto is_followed = [&](const std::filesystem::path& path) {
        std::filesystem::create_directories((scratch / "a" / path).parent_path());
        replace_run(scratch / "a" / path, stage);
        return !is_condensed(store::with_whole_run(scratch / "a/results.h5", condensed(stage, path), Timings::skip));
    };
    EXPECT_TRUE(is_followed("old.h5.runs/1.h5"));
    for (const std::filesystem::path& path :
         std::vector<std::filesystem::path>{"other/2.h5", "../3.h5", "../b.runs/4.h5", scratch / "c.runs/5.h5"})
        EXPECT_FALSE(is_followed(path)) << path;
}

TEST_F(StoredCheck, IsWholeInTheResultsFileIfItsOwnFilesCannotBeWritten) {
    std::ofstream(scratch / "results.h5.runs") << "not a folder";
    const MadeUpCheck made = made_up_check(0, large);
    EXPECT_EQ(store_check(made), "");
    EXPECT_TRUE(all_runs_in(ResultsReader(file)) == runs_of(made));
}

TEST_F(StoredCheck, IsAsPrivateAsTheResultsFile) {
    using std::filesystem::perms;
    append(sample_run("before"));
    std::filesystem::permissions(file, perms::owner_read | perms::owner_write);
    EXPECT_EQ(std::filesystem::status(store_check(made_up_check(0, large))).permissions(), perms::owner_all);
}

TEST_F(StoredCheck, LeavesTheResultsFileAloneUntilItsEnd) {
    append(sample_run("before"));
    const auto before = store::content_of(file);
    const MadeUpCheck made = made_up_check(0, 5);
    CheckWriter writer(file, made.check);
    for (const RunRecord& stage : made.stages) {
        writer.add_stage(stage);
        writer.checkpoint(made.check);
    }
    EXPECT_TRUE(store::content_of(file) == before);
}

TEST_F(StoredCheck, HasEachStageOnceIfAnotherJobStoredSomeMeanwhile) {
    const MadeUpCheck made = made_up_check(0, 5);
    CheckWriter writer(file, made.check);
    writer.add_stage(made.stages[0]);
    append(sample_run("other"));
    writer.add_stage(made.stages[1]);
    writer.publish(made.check);
    EXPECT_THAT(stored_ids(), ::testing::ElementsAre(made.stages[0].run.run_id, "other", made.stages[1].run.run_id,
                                                     made.check.run.run_id));
}

TEST_F(StoredCheck, ThatWasKilledKeepsItsStagesAndItsLastCheckpoint) {
    const MadeUpCheck made = made_up_check(0, large);
    RunRecord so_far = made.check;
    so_far.run.finished.clear();
    so_far.run.verdict = Verdict::incomplete;
    so_far.findings = {{Verdict::incomplete, -1, "", "the check was killed."}};
    const pid_t child = start_child([&] {
        CheckWriter writer(file, {.run = so_far.run});
        writer.add_stage(made.stages[1]);
        writer.checkpoint(so_far);
        raise(SIGKILL);
    });
    ASSERT_EQ(wait_for(child), 128 + SIGKILL);
    const std::vector expected{so_far, made.stages[1]};
    EXPECT_TRUE(all_runs_in(ResultsWithLogs(file)) == expected);
    recover_runs(file, false);
    EXPECT_THAT(logs(), ::testing::IsEmpty());
    EXPECT_TRUE(all_runs_in(ResultsWithLogs(file)) == expected);
}

TEST_F(StoredCheck, IsReadCondensedAsIfItHadBeenReadWholeFirst) {
    const MadeUpCheck made = made_up_check(0, 6);
    store_check(made);
    ResultsReader reader(file);
    for (std::size_t number = 0; number < made.stages.size(); ++number)
        EXPECT_TRUE(reader.condensed_record(number) == condensed(made.stages[number])) << number;
}

TEST(CondensedRun, HasTheSameFaultsAndNoMoreRowsWithMoreHealthyHosts) {
    const RunRecord whole = made_up_check(0, 12).stages[1];
    const RunRecord kept = condensed(whole);
    const std::vector<Fault> faults = faults_of(kept);
    ASSERT_EQ(faults.size(), 1U);
    const Fault expected = faults_of(whole).at(0);
    EXPECT_EQ(faults[0].parts, expected.parts);
    EXPECT_EQ(faults[0].diagnosis, expected.diagnosis);
    EXPECT_EQ(faults[0].repeat_command, expected.repeat_command);

    const RunRecord larger = condensed(made_up_check(0, 48).stages[1]);
    EXPECT_EQ(larger.ranks, kept.ranks);
    EXPECT_EQ(larger.parts, kept.parts);
    EXPECT_EQ(larger.facts.size(), kept.facts.size());
    EXPECT_TRUE(larger.burn_rows.empty() && larger.telemetry.empty());
}

TEST_F(StoredCheck, HasNoSecretInADiagnosisOrInTheReasonOfAHost) {
    RunRecord record = sample_run("secret");
    record.findings[0].diagnosis.symptom = "failed with api_token=abcdef";
    record.findings[0].diagnosis.next_step = "run it with --password abcdef";
    record.host_results[0].reason = "failed with api_token=abcdef";
    append(record);
    const RunRecord stored = ResultsReader(file).record(0, Timings::skip);
    EXPECT_EQ(stored.findings[0].diagnosis.symptom, "failed with api_token=REDACTED");
    EXPECT_EQ(stored.findings[0].diagnosis.next_step, "run it with --password REDACTED");
    EXPECT_EQ(stored.host_results[0].reason, "failed with api_token=REDACTED");
}

}  // namespace
}  // namespace rollcall::testing
