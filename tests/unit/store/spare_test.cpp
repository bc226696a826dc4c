#include "store/spare.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

#include "fixture.hpp"
#include "store/holders.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class SpareTest : public StoreTest {
protected:
    void SetUp() override {
        if (!store::is_sole_holder(store::Descriptor(scratch.write(file, ""), O_RDWR), file)) {
            GTEST_SKIP() << "the kernel cannot tell who reads the scratch folder's files";
        }
        large.run.command = std::string(store::least_bytes_for_spare, 'x');
        store_runs(file, {large});
        backdate(file, std::chrono::minutes(1));
        append(sample_run("a"));
    }

    fs::path spare() const { return store::siblings_of(file, "spare").at(0).path / "previous"; }

    /// An inode's number cannot tell, as a full copy may be given that of the spare that was just removed.
    bool reuses_spare(const RunRecord& record) const {
        const store::Descriptor marker(spare(), O_PATH);
        append(record);
        return marker.status().st_ino == store::status_of(file).value_or(marker.status()).st_ino;
    }

    void expect_runs(const std::vector<std::string>& ids) const {
        std::vector<RunRecord> expected{large};
        for (const auto& id : ids) expected.push_back(sample_run(id));
        std::vector<RunRecord> stored;
        read_runs(
            file, [](const RunRecord&) { return true; }, Timings::read,
            [&](RunRecord record) { stored.push_back(std::move(record)); });
        EXPECT_TRUE(stored == expected) << ::testing::PrintToString(stored_ids());
    }

    void expect_one_full_copy(std::vector<std::string> ids = {"a"}) const {
        EXPECT_FALSE(reuses_spare(sample_run("y")));
        EXPECT_TRUE(reuses_spare(sample_run("z")));
        ids.insert(ids.end(), {"y", "z"});
        expect_runs(ids);
        EXPECT_EQ(scratch.names().size(), 2U);
    }

    RunRecord large = sample_run("large");
};

TEST_F(SpareTest, TheTwoFilesTakeTurns) {
    for (const char* id : {"b", "c", "d"}) EXPECT_TRUE(reuses_spare(sample_run(id)));
    expect_runs({"a", "b", "c", "d"});
    EXPECT_EQ(scratch.names().size(), 2U);
}

TEST_F(SpareTest, OnlyItsOwnerMayReadItAndTheFileKeepsItsMode) {
    ASSERT_EQ(chmod(file.c_str(), 0664), 0);
    append(sample_run("b"));
    for (const char* id : {"c", "d"}) {
        for (const auto& entry : fs::directory_iterator(spare().parent_path()))
            EXPECT_EQ(entry.status().permissions(), fs::perms(0600)) << entry.path();
        EXPECT_TRUE(reuses_spare(sample_run(id)));
        EXPECT_EQ(fs::status(file).permissions(), fs::perms(0664));
    }
}

TEST_F(SpareTest, AnIdThatIsThereIsSkippedAndTheSpareStays) {
    append(sample_run("b"));
    EXPECT_THAT(store_runs(file, {sample_run("large"), sample_run("a", 1), sample_run("b", 1)}), ElementsAre());
    EXPECT_TRUE(reuses_spare(sample_run("c")));
    EXPECT_THAT(store_runs(file, {sample_run("d"), sample_run("d", 1)}), ElementsAre("d"));
    expect_runs({"a", "b", "c", "d"});
}

TEST_F(SpareTest, OneThatIsOpenIsNotUsed) {
    const std::ifstream reader(spare());
    expect_one_full_copy();
}

TEST_F(SpareTest, OneWithASecondNameIsNotUsed) {
    fs::create_directory(scratch / "snapshot");
    fs::create_hard_link(file, scratch / "snapshot/results.h5");
    const fs::perms mode = fs::status(file).permissions();
    for (const char* id : {"b", "c", "d"}) append(sample_run(id));
    EXPECT_EQ(fs::status(scratch / "snapshot/results.h5").permissions(), mode);
    EXPECT_EQ(list_runs(scratch / "snapshot/results.h5").size(), 2U);
    expect_runs({"a", "b", "c", "d"});
}

TEST_F(SpareTest, OneThatWasEditedIsNotUsed) {
    store::Descriptor(spare(), O_WRONLY).write_at(store::least_bytes_for_spare / 2, "edit");
    expect_one_full_copy();
}

TEST_F(SpareTest, OneWithADamagedMetadataFileIsNotUsed) {
    const fs::path note = spare().parent_path() / "note";
    store::Descriptor(note, O_WRONLY).write_at(fs::file_size(note) - 4, "edit");
    EXPECT_THAT(store_runs(file, {sample_run("a")}), ElementsAre());
    expect_one_full_copy();
}

TEST_F(SpareTest, AnEditThatKeepsTheFilesSizeAndDateSurvives) {
    const auto date = fs::last_write_time(file);
    store::Descriptor(file, O_WRONLY).write_at(scratch.read(file).find("xxxxxxxx"), "edit");
    fs::last_write_time(file, date);
    large.run.command.replace(0, 4, "edit");
    expect_one_full_copy();
}

TEST_F(SpareTest, WhatAVersionWithoutSparesAppendedSurvives) {
    const Scratch elsewhere;
    fs::copy_file(file, elsewhere / "work.h5");
    store_runs(elsewhere / "work.h5", {sample_run("b")});
    fs::rename(elsewhere / "work.h5", file);
    EXPECT_THAT(store_runs(file, {sample_run("b")}), ElementsAre());
    expect_one_full_copy({"a", "b"});
}

TEST_F(SpareTest, ARunThatReplacesItsPartialRecordLeavesNone) {
    killed_job(sample_run("b", 2));
    append(sample_run("c"));
    EXPECT_FALSE(reuses_spare(sample_run("b")));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
    append(sample_run("d"));
    EXPECT_TRUE(reuses_spare(sample_run("e")));
    expect_runs({"a", "c", "b", "d", "e"});
}

TEST_F(SpareTest, AnotherUsersIsNotUsed) {
    if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
    ASSERT_EQ(chmod(file.c_str(), 0666), 0);
    append(sample_run("b"));
    as_ordinary_user([&] {
        EXPECT_FALSE(reuses_spare(sample_run("c")));
        // The file that it replaced was root's, so it could not be made private.
        EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
        append(sample_run("d"));
        EXPECT_TRUE(reuses_spare(sample_run("e")));
    });
    expect_runs({"a", "b", "c", "d", "e"});
    EXPECT_EQ(scratch.names().size(), 2U);
}

TEST_F(SpareTest, ThatOfARemovedFileDoesNotBringItBack) {
    fs::remove(file);
    append(sample_run("a"));
    EXPECT_THAT(stored_ids(), ElementsAre("a"));
    EXPECT_THAT(scratch.names(), ElementsAre("results.h5"));
}

using Holders = StoreTest;

TEST_F(Holders, AReaderOfOursShowsByItsLock) {
    append(sample_run("a"));
    const store::Descriptor writer(file, O_RDWR);
    const auto look = [&](const RunRecord&) {
        EXPECT_NE(flock(writer.number(), LOCK_EX | LOCK_NB), 0);
        return false;
    };
    read_runs(file, look, Timings::skip, {});
    EXPECT_EQ(flock(writer.number(), LOCK_EX | LOCK_NB), 0);
}

TEST_F(Holders, AreAllKnownOnlyOnALocalFileSystemThatIsNotExported) {
    EXPECT_TRUE(store::sees_every_reader("xfs", ""));
    EXPECT_TRUE(store::sees_every_reader("xfs", "io 0 0\nth 0 0 0.000\n"));
    EXPECT_FALSE(store::sees_every_reader("xfs", "io 0 0\nth 8 0 0.000\n"));
    for (const char* shared : {"nfs", "nfs4", "lustre", "gpfs", "beegfs", "fuse.sshfs", ""})
        EXPECT_FALSE(store::sees_every_reader(shared, "")) << shared;
}

}  // namespace
}  // namespace rollcall::testing
