#include "store/lock.hpp"

#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "core/errors.hpp"
#include "fixture.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace store;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class Locking : public StoreTest {
protected:
    fs::path lock_for(const Owner& owner) const {
        return scratch.write(fs::path("results.h5.lock") / name_of(owner) / "work.h5", "half written").parent_path();
    }

    pid_t start_holder_that_is_killed() const {
        return start_child([&] {
            umask(077);
            const Lock lock(file);
            std::ofstream(lock.work_dir() / "work.h5") << "half written";
            raise(SIGKILL);
        });
    }
};

TEST_F(Locking, ConcurrentJobsAllStoreTheirRunsAndADeadJobsOnce) {
    constexpr int jobs = 32;
    killed_job(sample_run("killed"));
    std::vector<pid_t> children(jobs);
    for (int job = 0; job < jobs; ++job) children[job] = start_child([&] { append(sample_run(std::to_string(job))); });
    for (const pid_t child : children) EXPECT_EQ(wait_for(child), 0);

    EXPECT_EQ(stored_ids().size(), jobs + 1U);
    for (int job = 0; job < jobs; ++job)
        EXPECT_EQ(read_run(file, std::to_string(job)), sample_run(std::to_string(job)));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

TEST_F(Locking, TheWaitForALiveHolderEndsAndNamesIt) {
    const fs::path work_dir = lock_for(owner_on_another_host());
    EXPECT_THAT([&] { const Lock lock(file, 50ms); },
                ThrowsMessage<Failure>(AllOf(HasSubstr("on node77"), HasSubstr("results.h5.lock"))));
    EXPECT_TRUE(fs::exists(work_dir));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5.lock"));
}

TEST_F(Locking, ALiveHolderOnThisHostKeepsItsLock) {
    const Lock first(file);
    EXPECT_THROW(const Lock second(file, 50ms), Failure);
    EXPECT_TRUE(first.held());
}

TEST_F(Locking, AnyUserBreaksTheLockOfADeadProcessAtOnce) {
    ASSERT_EQ(wait_for(start_holder_that_is_killed()), 128 + SIGKILL);
    as_ordinary_user([&] { EXPECT_TRUE(Lock(file, 5s).held()); });
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(Locking, AHolderThatNobodyHasWaitedForYetIsDead) {
    const pid_t child = start_holder_that_is_killed();
    siginfo_t ending{};
    ASSERT_EQ(waitid(P_PID, child, &ending, WEXITED | WNOWAIT), 0);
    EXPECT_TRUE(Lock(file, 5s).held());
    wait_for(child);
}

TEST_F(Locking, AReusedPidDoesNotKeepALockAlive) {
    Owner earlier = new_owner();
    --earlier.start_ticks;
    lock_for(earlier);
    EXPECT_TRUE(Lock(file, 5s).held());
}

TEST_F(Locking, APidOfAnotherBootOrNamespaceSaysNothing) {
    Owner owner = new_owner();
    EXPECT_EQ(state_of(owner), ProcessState::alive);
    ++owner.pid_space;
    EXPECT_EQ(state_of(owner), ProcessState::unknown);
}

TEST_F(Locking, ASilentLockOfAnotherHostIsBroken) {
    backdate(lock_for(owner_on_another_host()), Lock::stale_after + 5s);
    EXPECT_TRUE(Lock(file, 5s).held());
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(Locking, ALockDatedInTheFutureIsBroken) {
    for (const std::chrono::seconds lead : {Lock::stale_after + 10s, std::chrono::seconds(24h * 365)}) {
        backdate(lock_for(owner_on_another_host()), -lead);
        EXPECT_TRUE(Lock(file, 5s).held());
        EXPECT_THAT(scratch.names(), IsEmpty());
    }
}

TEST_F(Locking, AHolderWhoseClockIsALittleAheadKeepsItsLock) {
    backdate(lock_for(owner_on_another_host()), -10s);
    EXPECT_THROW(const Lock lock(file, 50ms), Failure);
}

TEST_F(Locking, AHolderWhoseLockWasBrokenCanNeitherWorkNorReleaseTheNext) {
    std::optional<Lock> suspended(std::in_place, file);
    backdate(suspended->work_dir(), 1h);
    const Lock next(file);

    EXPECT_FALSE(suspended->held());
    EXPECT_FALSE(std::ofstream(suspended->work_dir() / "work.h5").is_open());
    suspended.reset();
    EXPECT_TRUE(next.held());
}

}  // namespace
}  // namespace rollcall::testing
