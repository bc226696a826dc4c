#include "store/unstored.hpp"

#include "core/errors.hpp"
#include "fixture.hpp"
#include "store/log_format.hpp"
#include "store/run_writer.hpp"

namespace rollcall::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class WaitingRuns : public StoreTest {
protected:
    static std::vector<std::string> ids_read_from(const fs::path& path) {
        std::vector<std::string> ids;
        read_runs(
            path, [](const RunRecord&) { return true; }, Timings::skip,
            [&](const RunRecord& record) { ids.push_back(record.run.run_id); });
        return ids;
    }

    fs::path log_of_another_host(const std::string& entries) const {
        return scratch.write(store::sibling_of(file, "rows", owner_on_another_host()), entries);
    }
};

TEST_F(WaitingRuns, AreReadBeforeTheFileExistsAndThroughALink) {
    EXPECT_THROW(ids_read_from(file), UsageError);
    killed_job(sample_run("killed"));
    fs::create_symlink(file, scratch / "link.h5");
    EXPECT_THAT(ids_read_from(file), ElementsAre("killed"));
    EXPECT_THAT(ids_read_from(scratch / "link.h5"), ElementsAre("killed"));
    EXPECT_FALSE(fs::exists(file));
}

TEST_F(WaitingRuns, OneWithAVerdictIsReadAtOnceFromAnyHost) {
    log_of_another_host(store::whole_entry(sample_run("remote")));
    EXPECT_EQ(ResultsWithLogs(file).record(0, Timings::read), sample_run("remote"));
    EXPECT_THAT(skipped_logs(file).hosts, IsEmpty());
}

TEST_F(WaitingRuns, OneOfAnotherHostIsReadOnceItsHeartbeatHasStopped) {
    append(sample_run("a"));
    const fs::path log = log_of_another_host(store::start_entry(start_of(sample_run("remote"))));
    EXPECT_THAT(ids_read_from(file), ElementsAre("a"));
    EXPECT_THAT(skipped_logs(file).hosts, ElementsAre("node77"));
    for (const auto age : {90s, -90s}) {
        backdate(log, age);
        EXPECT_THAT(ids_read_from(file), ElementsAre("a", "remote"));
        EXPECT_THAT(skipped_logs(file).hosts, IsEmpty());
    }
}

TEST_F(WaitingRuns, AJobThatIsRunningHereIsNoFailure) {
    append(sample_run("a"));
    const RunWriter live(file, start_of(sample_run("live")));
    backdate(logs().at(0), 1h);
    EXPECT_THAT(ids_read_from(file), ElementsAre("a"));
}

TEST_F(WaitingRuns, AFullerLogIsReadInPlaceOfAPartialRunButNotOfAWholeOne) {
    killed_job(sample_run("partial", 1));
    append(sample_run("whole", 1));
    for (const char* id : {"partial", "whole"}) log_of_another_host(store::whole_entry(sample_run(id, 3)));
    ResultsWithLogs reader(file);
    ASSERT_EQ(reader.size(), 2U);
    EXPECT_EQ(reader.record(0, Timings::read), sample_run("whole", 1));
    EXPECT_EQ(reader.record(1, Timings::read), sample_run("partial", 3));
}

TEST_F(WaitingRuns, AnOldOneIsNotTheLastRun) {
    RunRecord later = sample_run("later");
    later.run.started = "2026-02-01T00:00:00Z";
    append(sample_run("earlier"));
    append(later);
    killed_job(sample_run("killed"));
    EXPECT_THAT(ids_read_from(file), ElementsAre("earlier", "killed", "later"));
}

TEST_F(WaitingRuns, ALogThatCannotBeReadIsNamed) {
    const fs::path log = killed_job(sample_run("killed"));
    fs::permissions(log, fs::perms::none);
    as_ordinary_user([&] { EXPECT_THAT(skipped_logs(file).unreadable, ElementsAre(log.filename().string())); });
}

}  // namespace
}  // namespace rollcall::testing
