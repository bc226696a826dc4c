#include "login/launch/job_files.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "login/agent/file_archive.hpp"
#include "login/agent/job_folder.hpp"
#include "login/launch/pending_run.hpp"
#include "login/launch/slurm_job.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

TEST(WorkloadFile, IsFoundAmongTheFlagsAndKeepsItsName) {
    const auto sent = [](Argv flags) {
        name_workload_by_flag(flags);
        const std::vector<TransferredFile> files = take_transferred_files(flags);
        return files.empty() ? "none" : files.back().path + " as " + files.back().name;
    };
    EXPECT_EQ(sent({"a/job", "-n", "3"}), "a/job as job");
    EXPECT_EQ(sent({"--tag", "of=b.yaml", "--load", "a/job.YML.gz"}), "a/job.YML.gz as job.YML.gz");
    EXPECT_EQ(sent({"--workload=rank-0.yaml"}), "rank-0.yaml as in-rank-0.yaml");
    EXPECT_EQ(sent({"-n", "3"}), "none");
}

TEST(FileArchive, IsReadWholeOrNotAtAll) {
    const std::string bytes("end\n\0\xff", 6);
    const std::string stream = "Welcome" + std::string(archive_header) + archive_entry_header("a b", 6) + bytes +
                               archive_entry_header("empty", 0) + std::string(archive_trailer);
    EXPECT_EQ(read_archive(stream), (std::vector<ArchivedFile>{{"a b", bytes}, {"empty", ""}}));
    for (std::size_t size = 0; size < stream.size(); ++size)
        EXPECT_FALSE(read_archive(std::string_view(stream).substr(0, size))) << size;
}

TEST(FileArchive, NamesNoFileOutsideItsFolder) {
    for (const char* name : {"../x", "/etc/x", "..", "rank-/../x", ""})
        EXPECT_FALSE(read_archive(std::string(archive_header) + archive_entry_header(name, 0) + "end\n")) << name;
}

TEST(TransferredFiles, AreTakenInEverySpelling) {
    Argv flags{"--csv", "old", "-n", "5", "-Ja.json", "--csv=new", "--csv_other", "--baseline", "-b.h5"};
    const std::vector<TransferredFile> files = take_transferred_files(flags);
    EXPECT_THAT(flags, ElementsAre("-n", "5", "--csv_other"));
    ASSERT_THAT(files, SizeIs(3));
    EXPECT_THAT((Argv{files[0].path, files[1].path, files[2].path}), ElementsAre("-b.h5", "new", "a.json"));
    flags = {"--csv"};
    EXPECT_THROW(take_transferred_files(flags), UsageError);
}

TEST(TransferredFiles, AreRefusedBeforeTheJobIfTheyCannotBeKept) {
    const testing::Scratch scratch;
    const auto check = [&](Argv flags) { require_usable(take_transferred_files(flags), scratch / "results.h5"); };
    EXPECT_NO_THROW(check({"--csv", scratch / "new.csv"}));
    EXPECT_THROW(check({"--csv", scratch / "results.h5"}), UsageError);
    EXPECT_THROW(check({"--csv", scratch.write("other.csv", "a,b\n")}), UsageError);
    EXPECT_THROW(check({"-J", scratch / "absent/a.json"}), UsageError);
    EXPECT_THROW(check({"--baseline", scratch / "absent.h5"}), UsageError);
}

TEST(TransferredFiles, CsvGrowsBelowOneHeaderAndJsonReplacesNothing) {
    const testing::Scratch scratch;
    Argv flags{"--csv", scratch / "a.csv", "-J", scratch.write("a.json", "old")};
    const std::vector<TransferredFile> files = take_transferred_files(flags);
    const FetchedFiles fetched{.outputs = {{files[0].name, "header\nrow\ntor"}, {files[1].name, "new"}}};
    RunRecord record{.rows = {Row{}}};
    for (const TransferredFile& file : {files[0], files[0], files[1]}) write_output_file(file, fetched, record);
    EXPECT_THAT(scratch.read("a.csv"), ::testing::MatchesRegex("run_id,[a-z_,]*\nrow\nrow\n"));
    EXPECT_EQ(scratch.read("a.json") + scratch.read("a.json.0"), "oldnew");
}

TEST(TransferredFiles, HostFilesAreWrittenFromTheRecordOfASearchThatRan) {
    const testing::Scratch scratch;
    Argv flags{"--bad-hosts", scratch.write("bad", "stale\n"), "--good-hosts", scratch.write("good", "stale\n")};
    const std::vector<TransferredFile> files = take_transferred_files(flags);
    RunRecord record;
    for (const TransferredFile& file : files) write_output_file(file, {}, record);
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_EQ(scratch.read("good"), "");
    set_host_statuses(record, {{"a", "", true}, {"b.example", "b", false}});
    for (const TransferredFile& file : files) write_output_file(file, {}, record);
    EXPECT_EQ(scratch.read("bad"), "stale\nb\n");
    EXPECT_EQ(scratch.read("good"), "a\n");
}

TEST(TransferredFiles, HostFilesNeverTakeThePlaceOfAnInput) {
    const testing::Scratch scratch;
    const std::string hosts = scratch.write("hosts", "a\n");
    EXPECT_NO_THROW(require_host_lists_kept({"--good-hosts", scratch / "good"}, {.hostfile = hosts}));
    EXPECT_THROW(require_host_lists_kept({"--good-hosts", hosts}, {.hostfile = hosts}), UsageError);
    EXPECT_THROW(require_host_lists_kept({"--bad-hosts", hosts}, {.excluded = {hosts}}), UsageError);
    EXPECT_THROW(require_host_lists_kept({"--bad-hosts", hosts, "--topology", hosts}, {}), UsageError);
}

TEST(BestRecord, PrefersAFinishedRunThenTheMostSevereVerdictThenTheMostRows) {
    const auto copy = [](const char* finished, Verdict verdict, std::size_t rows) {
        return RunRecord{.run = {.finished = finished, .verdict = verdict}, .rows = std::vector<Row>(rows)};
    };
    const RunRecord standby = copy("now", Verdict::hung, 3);
    EXPECT_EQ(best_record({copy("", Verdict::incomplete, 4), standby, copy("now", Verdict::hung, 2)}), standby);
    EXPECT_EQ(best_record({copy("now", Verdict::pass, 9), standby}), standby);
    EXPECT_FALSE(best_record({}));
}

TEST(PendingRun, CanBeTakenOnlyOnceItsCallerHasGone) {
    const testing::Scratch scratch;
    std::optional<PendingRun> pending(std::in_place, scratch / "a.h5", "/tmp/job", Argv{"x", "y"});
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "a.h5"), IsEmpty());
    pending.reset();
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "b.h5"), IsEmpty());
    const auto taken = PendingRun::take_abandoned(scratch / "a.h5");
    ASSERT_THAT(taken, SizeIs(1));
    EXPECT_EQ(taken[0]->folder(), "/tmp/job");
    EXPECT_THAT(taken[0]->hosts(), ElementsAre("x", "y"));
    taken[0]->remove();
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST(PendingRun, ShowsItsRunUntilTheRunIsStored) {
    const testing::Scratch scratch;
    const PendingRunDetails details{
        .run = {.run = {.run_id = "7", .test = "reduce"}}, .users = {"me"}, .ssh_ports = {2222}};
    std::optional<PendingRun> pending(std::in_place, scratch / "a.h5", "/tmp/job", Argv{"x"}, details);
    const auto only = [&] { return std::move(PendingRun::read_all(scratch / "a.h5").at(0)); };
    EXPECT_EQ(only()->state(), PendingRun::State::running);
    pending.reset();
    EXPECT_EQ(only()->state(), PendingRun::State::caller_dead);
    EXPECT_THAT(only()->details().ssh_ports, ElementsAre(2222));
    EXPECT_EQ(only()->run_without_rows("").value().run.test, "reduce");
    only()->mark_stored();
    EXPECT_FALSE(only()->run_without_rows(""));
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "a.h5"), SizeIs(1));
}

TEST(PendingRun, HoldsNoSecret) {
    const testing::Scratch scratch;
    const RunRecord run{.run = {.command = "rollcall run '--launcher-arg=-oProxyCommand=sshpass -p hunter2 ssh jump'"},
                        .facts = {{"", "tag.api_token", "hunter2"}}};
    const PendingRun pending(scratch / "a.h5", "/tmp/job", {"x"}, {.run = run});
    EXPECT_THAT(scratch.read(pending.path()), ::testing::HasSubstr("tag.api_token"));
    EXPECT_THAT(scratch.read(pending.path()), ::testing::Not(::testing::HasSubstr("hunter2")));
}

TEST(PendingRun, IsPrivateOnlyWhenItHoldsArgumentsForSsh) {
    using std::filesystem::perms;
    const testing::Scratch scratch;
    const auto mode_of = [](const PendingRun& pending) {
        return std::filesystem::status(pending.path()).permissions();
    };
    const PendingRunDetails details{.ssh_arguments = {"-oProxyCommand=sshpass -p hunter2 ssh -W %h:%p jump"}};
    EXPECT_EQ(mode_of(PendingRun(scratch / "a.h5", "/tmp/job1", {"x"}, details)), perms{0600});
    std::filesystem::permissions(scratch.write("a.h5", ""), perms{0666});
    EXPECT_EQ(mode_of(PendingRun(scratch / "a.h5", "/tmp/job2", {"x"}, details)), perms{0600});
    EXPECT_EQ(mode_of(PendingRun(scratch / "a.h5", "/tmp/job3", {"x"})), perms{0644});
    EXPECT_EQ(PendingRun::take_abandoned(scratch / "a.h5").at(1)->details().ssh_arguments, details.ssh_arguments);
}

TEST(PendingRun, OfAnotherHostIsTakenOnlyOnRequestAndOnceItIsStale) {
    const testing::Scratch scratch;
    const std::filesystem::path path = scratch.write("a.h5.away.job", "another-host\n/tmp/job\nx\n");
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "a.h5", true), IsEmpty());
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now() - std::chrono::minutes(2));
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "a.h5"), IsEmpty());
    EXPECT_THAT(PendingRun::take_abandoned(scratch / "a.h5", true), SizeIs(1));
}

TEST(PendingRun, ATruncatedFileIsNeverReadAsAPass) {
    const testing::Scratch scratch;
    const PendingRunDetails details{.run = {.run = {.run_id = "7", .verdict = Verdict::pass}}};
    const std::filesystem::path path = PendingRun(scratch / "a.h5", "/tmp/job", {"x", "y"}, details).path();
    for (std::uintmax_t size = std::filesystem::file_size(path) + 1; size-- > 0;) {
        std::filesystem::resize_file(path, size);
        const auto pending = std::move(PendingRun::read_all(scratch / "a.h5").at(0));
        if (pending->state() == PendingRun::State::unreadable) continue;
        EXPECT_EQ(pending->run_without_rows("").value().run.verdict, Verdict::incomplete) << size;
        EXPECT_THAT(pending->details().users, SizeIs(pending->hosts().size())) << size;
    }
}

TEST(PendingRun, KeepsTheFormatThatEarlierReleasesWrote) {
    const testing::Scratch scratch;
    const auto cbor = nlohmann::json::to_cbor(nlohmann::json::parse(
        R"({"run":{"run":{"run_id":"7","test":"reduce"}},"users":["me"],"ssh_ports":[2222],)"
        R"("ssh_key":"/k","needs_ssh":true,"ssh_arguments":["-4"],"program_folder":"/opt/bin"})"));
    scratch.write("a.h5.away.job", "login\n/tmp/job\nx\n\n" + std::string(cbor.begin(), cbor.end()));
    const auto pending = std::move(PendingRun::read_all(scratch / "a.h5").at(0));
    const PendingRunDetails& details = pending->details();
    EXPECT_EQ(pending->caller(), "login");
    EXPECT_EQ(details.run.run.run_id, "7");
    EXPECT_THAT(details.users, ElementsAre("me"));
    EXPECT_THAT(details.ssh_ports, ElementsAre(2222));
    EXPECT_THAT(details.ssh_arguments, ElementsAre("-4"));
    EXPECT_TRUE(details.needs_ssh);
    EXPECT_EQ(details.ssh_key, "/k");
    EXPECT_EQ(details.program_folder, "/opt/bin");
}

TEST(JobFolder, AnotherFolderOrALinkIsNeverUsedOrRemoved) {
    const testing::Scratch scratch;
    scratch.write("data/kept", "1");
    EXPECT_THROW(remove_job_folder(scratch / "data"), Failure);
    const std::filesystem::path link = scratch / new_job_name();
    std::filesystem::create_directory_symlink(scratch / "data", link);
    EXPECT_THROW(create_job_folder(link), Failure);
    remove_job_folder(link);
    EXPECT_EQ(scratch.read("data/kept"), "1");
}

TEST(SlurmJob, ItsGpusAreCountedByHost) {
    EXPECT_THAT(read_job_gpus("   NumNodes=4 JOB_GRES=gpu:9\n"
                              "     Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:2(IDX:0,3)\n"
                              "     Nodes=n3 CPU_IDs=0 Mem=0 GRES=nic:1,gpu:a100:1(IDX:0),gpu:h100:4(IDX:2-5)\n"
                              "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n"),
                ElementsAre(Pair("n1", 2), Pair("n2", 2), Pair("n3", 5)));
}

}  // namespace
}  // namespace rollcall
