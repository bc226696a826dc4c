#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <limits>
#include <sstream>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "fixture.hpp"
#include "store/run_writer.hpp"
#include "store/work_copy.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using RoundTrip = StoreTest;

TEST_F(RoundTrip, EachRunReadsBackAsItWasWritten) {
    const std::vector records{sample_run("b"), sample_run("a", 700), sample_run("c", 1)};
    for (const auto& record : records) append(record);

    EXPECT_THAT(list_runs(file), ElementsAre(records[0].run, records[1].run, records[2].run));
    for (const auto& record : records) EXPECT_EQ(read_run(file, record.run.run_id), record);
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(RoundTrip, ARunWithNothingButAnIdIsKept) {
    const RunRecord bare{.run = {.run_id = "bare"}};
    append(bare);
    EXPECT_EQ(read_run(file, "bare"), bare);
}

TEST_F(RoundTrip, RowsKeepTheirOwnNumberOfRankTimes) {
    RunRecord record = sample_run("a");
    record.rows[0].rank_times_us.clear();
    record.rows[1].rank_times_us.assign(40000, 0.25);
    record.rows[2].algbw = std::numeric_limits<double>::infinity();
    append(sample_run("before"));
    append(record);
    EXPECT_EQ(read_run(file, "a"), record);
}

TEST_F(RoundTrip, LongStringsAndAllPairsOfBytesSurviveTheLogAndTheFile) {
    std::string pairs;
    for (int i = 0; i < 65536; ++i) pairs += {static_cast<char>(i >> 8), static_cast<char>(i)};
    RunRecord record = sample_run(std::string("id\0\xC0", 4));
    record.run.command = std::string(3 * MiB, 'x');
    record.facts = {{"", "pairs", pairs}, {"nœud-δ", "", std::string(1, '\0')}};
    killed_job(record);
    append(sample_run("next"));

    const RunRecord stored = read_run(file, record.run.run_id);
    EXPECT_TRUE(stored.run.command == record.run.command);
    EXPECT_TRUE(stored.facts == record.facts);
}

TEST_F(RoundTrip, TheWholeRecordReplacesWhatWasLogged) {
    RunWriter writer(file, start_of(sample_run("a")));
    writer.log(sample_run("other", 9).rows, {{.text = "withdrawn"}});
    writer.publish(sample_run("a"));
    EXPECT_EQ(read_run(file, "a"), sample_run("a"));
}

TEST_F(RoundTrip, AnIdThatIsAlreadyThereIsSkipped) {
    append(sample_run("a", 2));
    const std::string before = scratch.read(file);
    append(sample_run("a", 5));
    EXPECT_TRUE(scratch.read(file) == before);
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(RoundTrip, ManyRunsAreStoredAtOnceAndEachIdOnlyOnce) {
    append(sample_run("a"));
    const RunRecord sparse{.run = {.run_id = "sparse"}, .rows = {{.bytes = 8}}};
    EXPECT_THAT(store_runs(file, {sample_run("b"), sample_run("a", 1), sparse, sample_run("b", 1), sample_run("c")}),
                ElementsAre("b", "sparse", "c"));
    for (const auto& record : {sample_run("a"), sample_run("b"), sparse, sample_run("c")}) {
        EXPECT_EQ(read_run(file, record.run.run_id), record);
    }
    EXPECT_THAT(store_runs(file, {sparse}), ElementsAre());
    EXPECT_THAT(store_runs(scratch / "new.h5", {}), ElementsAre());
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(RoundTrip, AnEmptyFileCountsAsNew) {
    scratch.write(file, "");
    require_appendable(file);
    EXPECT_THAT(stored_ids(), ElementsAre());
    append(sample_run("a"));
    EXPECT_THAT(stored_ids(), ElementsAre("a"));
}

TEST_F(RoundTrip, AReaderKeepsTheFileThatItOpened) {
    append(sample_run("a"));
    const std::string before = scratch.read(file);
    const std::ifstream reader(file, std::ios::binary);
    append(sample_run("b"));

    std::ostringstream seen;
    seen << reader.rdbuf();
    EXPECT_TRUE(seen.str() == before);
}

TEST_F(RoundTrip, ReservedSpaceIsGivenBack) {
    for (int i = 0; i < 10; ++i) append(sample_run(std::to_string(i)));
    // Each append reserves more than this.
    EXPECT_LT(fs::file_size(file), store::overhead_bytes);
}

TEST_F(RoundTrip, TheModeOwnerAndGroupAreKept) {
    append(sample_run("a"));
    ASSERT_TRUE(geteuid() != 0 || chown(file.c_str(), 1234, 5678) == 0);
    ASSERT_EQ(chmod(file.c_str(), 0662), 0);
    struct stat before {};
    struct stat after {};
    ASSERT_EQ(stat(file.c_str(), &before), 0);
    append(sample_run("b"));
    ASSERT_EQ(stat(file.c_str(), &after), 0);

    EXPECT_EQ(after.st_mode, before.st_mode);
    EXPECT_EQ(after.st_uid, before.st_uid);
    EXPECT_EQ(after.st_gid, before.st_gid);
}

TEST_F(RoundTrip, ALinkStaysALinkEvenWhenItLeadsToNothingYet) {
    fs::create_directory(scratch / "archive");
    fs::create_symlink("archive/2026.h5", file);
    append(sample_run("a"));
    append(sample_run("b"));

    EXPECT_TRUE(fs::is_symlink(file));
    EXPECT_EQ(list_runs(scratch / "archive/2026.h5").size(), 2U);
}

}  // namespace
}  // namespace rollcall::testing
