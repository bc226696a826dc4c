#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "fixture.hpp"
#include "store/log_format.hpp"
#include "store/row_log.hpp"
#include "store/run_writer.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class Recovery : public StoreTest {
protected:
    fs::path move_to_another_host(const fs::path& log, std::chrono::seconds idle_time) const {
        fs::path moved = store::sibling_of(file, "rows", owner_on_another_host());
        fs::rename(log, moved);
        backdate(moved, idle_time);
        return moved;
    }
};

TEST_F(Recovery, AKilledJobIsStoredOnceAsIncomplete) {
    const RunRecord killed = sample_run("killed");
    killed_job(killed);
    EXPECT_THAT(append(sample_run("a")), ElementsAre("killed"));
    EXPECT_THAT(append(sample_run("b")), IsEmpty());

    const RunRecord stored = read_run(file, "killed");
    rollcall::Run expected = start_of(killed).run;
    expected.calls = {22 + 23 + 24 + 25, 80};
    EXPECT_EQ(stored.run, expected);
    EXPECT_EQ(stored.ranks, killed.ranks);
    EXPECT_EQ(stored.rows, killed.rows);
    ASSERT_EQ(stored.findings.size(), 2U);
    EXPECT_THAT(stored.findings[1].text, HasSubstr("ended early"));
    EXPECT_THAT(stored_ids(), ElementsAre("killed", "a", "b"));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(Recovery, AKilledJobKeepsAWorseVerdictThatItHadLogged) {
    RunRecord killed = sample_run("killed");
    killed.findings[0].kind = Verdict::corrupt;
    killed_job(killed);
    append(sample_run("a"));
    EXPECT_EQ(read_run(file, "killed").run.verdict, Verdict::corrupt);
}

TEST_F(Recovery, ALogThatOutlivedItsRecoveryAddsNothing) {
    const fs::path log = killed_job(sample_run("killed"));
    const std::string entries = scratch.read(log);
    append(sample_run("a"));
    scratch.write(log, entries);

    EXPECT_THAT(append(sample_run("b")), IsEmpty());
    EXPECT_THAT(stored_ids(), ElementsAre("killed", "a", "b"));
    EXPECT_THAT(logs(), IsEmpty());
}

TEST_F(Recovery, ATornLastEntryIsDropped) {
    const fs::path log = killed_job(sample_run("killed", 4));
    fs::resize_file(log, fs::file_size(log) - 1);
    append(sample_run("a"));
    EXPECT_EQ(read_run(file, "killed").rows, sample_run("killed", 3).rows);
}

TEST_F(Recovery, ALogWithoutOneWholeEntryIsRemoved) {
    fs::resize_file(killed_job(sample_run("killed")), 0);
    EXPECT_THAT(append(sample_run("a")), IsEmpty());
    EXPECT_THAT(logs(), IsEmpty());
}

TEST_F(Recovery, AWriterThatIsDroppedHandsItsRowsOver) {
    RunWriter(file, start_of(sample_run("dropped"))).log(sample_run("dropped").rows, {});
    EXPECT_THAT(append(sample_run("a")), ElementsAre("dropped"));
}

TEST_F(Recovery, ALiveJobOnThisHostIsLeftAloneHoweverLongItsLogIsIdle) {
    RunWriter live(file, start_of(sample_run("live")));
    backdate(logs().at(0), 48h);
    EXPECT_THAT(append(sample_run("a")), IsEmpty());
    EXPECT_EQ(logs().size(), 1U);
}

TEST_F(Recovery, AJobOnAnotherHostIsDeadOnlyAfterItsLogIsLongIdle) {
    const fs::path log = move_to_another_host(killed_job(sample_run("remote")), store::log_stale_after - 1min);
    EXPECT_THAT(append(sample_run("a")), IsEmpty());
    backdate(log, store::log_stale_after + 1min);
    EXPECT_THAT(append(sample_run("b")), ElementsAre("remote"));
}

TEST_F(Recovery, ALogDatedInTheFutureDoesNotKeepItsJobAlive) {
    move_to_another_host(killed_job(sample_run("remote")), -24h);
    EXPECT_THAT(append(sample_run("a")), ElementsAre("remote"));
}

TEST_F(Recovery, StoresAtOnceAJobThatLoggedItsVerdict) {
    const RunRecord whole = sample_run("remote");
    scratch.write(store::sibling_of(file, "rows", owner_on_another_host()), store::whole_entry(whole));
    EXPECT_THAT(recover_runs(file, false).run_ids, ElementsAre("remote"));
    EXPECT_EQ(read_run(file, "remote"), whole);
}

TEST_F(Recovery, AHeartbeatTouchesTheLog) {
    const fs::path log = scratch.write("log", "");
    backdate(log, 1h);
    const store::Heartbeat heartbeat(log, 1ms);
    const auto idle_time = [&] { return store::time_since_touched(log, store::file_system_now(scratch.path())); };
    for (int i = 0; i < 1000 && idle_time() > 1min; ++i) std::this_thread::sleep_for(10ms);
    EXPECT_LT(idle_time(), 1min);
}

TEST_F(Recovery, AJobWronglyTakenForDeadStillStoresItsWholeRecord) {
    append(sample_run("first"));
    RunWriter suspended(file, start_of(sample_run("suspended")));
    suspended.log(sample_run("suspended", 2).rows, {});
    move_to_another_host(logs().at(0), 5h);
    ASSERT_THAT(append(sample_run("second", 300)), ElementsAre("suspended"));
    append(sample_run("third"));

    EXPECT_THAT(suspended.publish(sample_run("suspended", 6)), IsEmpty());
    EXPECT_THAT(stored_ids(), ElementsAre("first", "second", "third", "suspended"));
    for (const auto& run :
         {sample_run("first"), sample_run("second", 300), sample_run("third"), sample_run("suspended", 6)}) {
        EXPECT_EQ(read_run(file, run.run.run_id), run);
    }
}

TEST_F(Recovery, AJobWronglyTakenForDeadThatThenDiesLosesNoRow) {
    const RunRecord whole = sample_run("suspended", 2);
    {
        RunWriter suspended(file, start_of(whole));
        suspended.log({whole.rows[0]}, {});
        move_to_another_host(logs().at(0), 5h);
        append(sample_run("a"));
        suspended.log({whole.rows[1]}, {});
    }
    append(sample_run("b"));
    EXPECT_THAT(stored_ids(), ElementsAre("a", "suspended", "b"));
    EXPECT_EQ(read_run(file, "suspended").rows, whole.rows);
}

TEST_F(Recovery, NeedsNoNewRun) {
    EXPECT_THAT(recover_runs(file, false).run_ids, IsEmpty());
    EXPECT_THAT(scratch.names(), IsEmpty());

    killed_job(sample_run("killed"));
    EXPECT_THAT(recover_runs(file, false).run_ids, ElementsAre("killed"));
    EXPECT_EQ(read_run(file, "killed").rows, sample_run("killed").rows);
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(Recovery, OnlyAJobThatCannotBeSeenMayBeAssumedDead) {
    move_to_another_host(killed_job(sample_run("remote")), 1min);
    const Recovered patient = recover_runs(file, false);
    EXPECT_THAT(patient.run_ids, IsEmpty());
    EXPECT_THAT(patient.kept, ElementsAre(Field(&KeptLog::reason, KeptLog::Reason::remote)));

    const RunWriter live(file, start_of(sample_run("live")));
    const Recovered hasty = recover_runs(file, true);
    EXPECT_THAT(hasty.run_ids, ElementsAre("remote"));
    EXPECT_THAT(hasty.kept, ElementsAre(Field(&KeptLog::reason, KeptLog::Reason::running)));
}

TEST_F(Recovery, TheLogOfAProcess0WhoseRunAnotherStoredChangesNothing) {
    move_to_another_host(killed_job(sample_run("run", 5)), 0s);
    append(sample_run("run", 4));
    const std::string before = scratch.read(file);
    ASSERT_EQ(logs().size(), 1U);

    EXPECT_THAT(recover_runs(file, true).run_ids, IsEmpty());
    EXPECT_TRUE(scratch.read(file) == before);
    EXPECT_THAT(logs(), IsEmpty());
}

TEST_F(Recovery, AProcessThatTakesOverDropsTheLogOfProcess0OnItsHost) {
    killed_job(sample_run("run", 5));
    EXPECT_THAT(append(sample_run("run", 4)), IsEmpty());
    EXPECT_THAT(stored_ids(), ElementsAre("run"));
    EXPECT_EQ(read_run(file, "run"), sample_run("run", 4));
    EXPECT_THAT(logs(), IsEmpty());
}

TEST_F(Recovery, OfSeveralLogsOfOneRunTheOneWithAVerdictIsStored) {
    const RunRecord whole = sample_run("run", 2);
    for (int rows = 1; rows < 4; ++rows) killed_job(sample_run("run", rows));
    store::RowLog(file, start_of(whole)).add(store::whole_entry(whole));
    for (int rows = 4; rows < 7; ++rows) killed_job(sample_run("run", rows));

    EXPECT_THAT(recover_runs(file, false).run_ids, ElementsAre("run"));
    EXPECT_EQ(read_run(file, "run"), whole);
}

TEST_F(Recovery, TheLogsOfAnotherResultsFileAreLeftAlone) {
    RunWriter(scratch / "results.h5.rows.h5", start_of(sample_run("other"))).log({}, {});
    EXPECT_THAT(append(sample_run("a")), IsEmpty());
    EXPECT_EQ(scratch.names().size(), 2U);
}

TEST_F(Recovery, AnyoneWhoSharesTheFileRecoversALogWhateverTheUmask) {
    append(sample_run("first"));
    ASSERT_EQ(chmod(file.c_str(), 0666), 0);
    const mode_t mask = umask(077);
    killed_job(sample_run("killed"));
    umask(mask);
    as_ordinary_user([&] { EXPECT_THAT(append(sample_run("a")), ElementsAre("killed")); });
}

TEST_F(Recovery, AFullDiskLeavesTheFileAndKeepsTheRunWithItsVerdict) {
    append(sample_run("first"));
    const std::string before = scratch.read(file);
    for (const std::uint64_t limit : {before.size() / 2, before.size() + 1}) {
        const pid_t child = start_child([&] {
            limit_file_size(limit);
            EXPECT_THAT([&] { append(sample_run("squeezed")); }, ThrowsMessage<Failure>(HasSubstr("are kept in")));
        });
        EXPECT_EQ(wait_for(child), 0);
        EXPECT_TRUE(scratch.read(file) == before);
    }
    EXPECT_THAT(append(sample_run("last")), ElementsAre("squeezed"));
    EXPECT_EQ(read_run(file, "squeezed"), sample_run("squeezed"));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(Recovery, RowsThatCouldNotBeLoggedAreWrittenWithTheNext) {
    const RunRecord whole = sample_run("squeezed", 2);
    const pid_t child = start_child([&] {
        RunWriter writer(file, start_of(whole));
        limit_file_size(fs::file_size(logs().at(0)) + 10);
        EXPECT_THROW(writer.log({whole.rows[0]}, {}), Failure);
        limit_file_size(GiB);
        writer.log({whole.rows[1]}, {});
    });
    EXPECT_EQ(wait_for(child), 0);
    append(sample_run("a"));
    EXPECT_EQ(read_run(file, "squeezed").rows, whole.rows);
}

TEST_F(Recovery, AWriterKilledAtAnyMomentLosesNeitherEarlierRunsNorItsRows) {
    constexpr int moments = 40;
    append(sample_run("first"));
    const auto start = std::chrono::steady_clock::now();
    append(sample_run("timed"));
    const auto duration = std::chrono::steady_clock::now() - start;

    for (int moment = 0; moment < moments; ++moment) {
        const RunRecord whole = sample_run(std::to_string(moment));
        const pid_t child = start_child([&] {
            RunWriter writer(file, start_of(whole));
            writer.log(whole.rows, {});
            std::thread killer([&] {
                std::this_thread::sleep_for(2 * duration * moment / moments);
                raise(SIGKILL);
            });
            writer.publish(whole);
            killer.join();
        });
        ASSERT_EQ(wait_for(child), 128 + SIGKILL);
        ASSERT_EQ(read_run(file, "first"), sample_run("first"));
    }
    append(sample_run("last"));
    EXPECT_EQ(stored_ids().size(), moments + 3U);
    for (int moment = 0; moment < moments; ++moment) {
        EXPECT_EQ(read_run(file, std::to_string(moment)).rows, sample_run(std::to_string(moment)).rows);
    }
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

}  // namespace
}  // namespace rollcall::testing
