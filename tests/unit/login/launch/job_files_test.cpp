#include "login/launch/job_files.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "login/agent/job_folder.hpp"
#include "login/agent/parcel.hpp"
#include "login/launch/slurm_job.hpp"
#include "login/launch/ticket.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

TEST(Parcel, IsReadWholeOrNotAtAll) {
    const std::string bytes("end\n\0\xff", 6);
    const std::string stream = "Welcome" + std::string(parcel_start) + parcel_label("a b", 6) + bytes +
                               parcel_label("empty", 0) + std::string(parcel_end);
    EXPECT_EQ(open_parcel(stream), (std::vector<ParcelFile>{{"a b", bytes}, {"empty", ""}}));
    for (std::size_t size = 0; size < stream.size(); ++size)
        EXPECT_FALSE(open_parcel(std::string_view(stream).substr(0, size))) << size;
}

TEST(Parcel, NamesNoFileOutsideItsFolder) {
    for (const char* name : {"../x", "/etc/x", "..", "rank-/../x", ""})
        EXPECT_FALSE(open_parcel(std::string(parcel_start) + parcel_label(name, 0) + "end\n")) << name;
}

TEST(CarriedFiles, AreTakenInEverySpelling) {
    Words flags{"--csv", "old", "-n", "5", "-Ja.json", "--csv=new", "--csv_other", "--baseline", "-b.h5"};
    const std::vector<CarriedFile> files = take_carried_files(flags);
    EXPECT_THAT(flags, ElementsAre("-n", "5", "--csv_other"));
    ASSERT_THAT(files, SizeIs(3));
    EXPECT_THAT((Words{files[0].path, files[1].path, files[2].path}), ElementsAre("-b.h5", "new", "a.json"));
    flags = {"--csv"};
    EXPECT_THROW(take_carried_files(flags), UsageError);
}

TEST(CarriedFiles, AreRefusedBeforeTheJobIfTheyCannotBeKept) {
    const testing::Scratch scratch;
    const auto check = [&](Words flags) { require_usable(take_carried_files(flags), scratch / "results.h5"); };
    EXPECT_NO_THROW(check({"--csv", scratch / "new.csv"}));
    EXPECT_THROW(check({"--csv", scratch / "results.h5"}), UsageError);
    EXPECT_THROW(check({"--csv", scratch.write("other.csv", "a,b\n")}), UsageError);
    EXPECT_THROW(check({"-J", scratch / "absent/a.json"}), UsageError);
    EXPECT_THROW(check({"--baseline", scratch / "absent.h5"}), UsageError);
}

TEST(CarriedFiles, CsvGrowsBelowOneHeaderAndJsonReplacesNothing) {
    const testing::Scratch scratch;
    Words flags{"--csv", scratch / "a.csv", "-J", scratch.write("a.json", "old")};
    const std::vector<CarriedFile> files = take_carried_files(flags);
    const Haul haul{.outputs = {{files[0].name, "header\nrow\ntor"}, {files[1].name, "new"}}};
    const RunRecord record{.rows = {Row{}}};
    for (const CarriedFile& file : {files[0], files[0], files[1]}) deliver(file, haul, record);
    EXPECT_THAT(scratch.read("a.csv"), ::testing::MatchesRegex("run_id,[a-z_,]*\nrow\nrow\n"));
    EXPECT_EQ(scratch.read("a.json") + scratch.read("a.json.0"), "oldnew");
}

TEST(CarriedFiles, HostFilesAreWrittenFromTheRecordOfASearchThatRan) {
    const testing::Scratch scratch;
    Words flags{"--bad-hosts", scratch.write("bad", "stale\n"), "--good-hosts", scratch.write("good", "stale\n")};
    const std::vector<CarriedFile> files = take_carried_files(flags);
    RunRecord record;
    for (const CarriedFile& file : files) deliver(file, {}, record);
    EXPECT_EQ(scratch.read("bad"), "stale\n");
    EXPECT_EQ(scratch.read("good"), "");
    set_host_statuses(record, {{"a", "", true}, {"b.example", "b", false}});
    for (const CarriedFile& file : files) deliver(file, {}, record);
    EXPECT_EQ(scratch.read("bad"), "stale\nb\n");
    EXPECT_EQ(scratch.read("good"), "a\n");
}

TEST(CarriedFiles, HostFilesNeverTakeThePlaceOfAnInput) {
    const testing::Scratch scratch;
    const std::string hosts = scratch.write("hosts", "a\n");
    EXPECT_NO_THROW(require_host_lists_kept({"--good-hosts", scratch / "good"}, {.hostfile = hosts}));
    EXPECT_THROW(require_host_lists_kept({"--good-hosts", hosts}, {.hostfile = hosts}), UsageError);
    EXPECT_THROW(require_host_lists_kept({"--bad-hosts", hosts}, {.excluded = {hosts}}), UsageError);
    EXPECT_THROW(require_host_lists_kept({"--bad-hosts", hosts, "--topology", hosts}, {}), UsageError);
}

TEST(BestRecord, HasAVerdictThenTheWorstThenTheMostRows) {
    const auto copy = [](const char* finished, Verdict verdict, std::size_t rows) {
        return RunRecord{.run = {.finished = finished, .verdict = verdict}, .rows = std::vector<Row>(rows)};
    };
    const RunRecord heirs = copy("now", Verdict::hung, 3);
    EXPECT_EQ(best_record({copy("", Verdict::incomplete, 4), heirs, copy("now", Verdict::hung, 2)}), heirs);
    EXPECT_EQ(best_record({copy("now", Verdict::pass, 9), heirs}), heirs);
    EXPECT_FALSE(best_record({}));
}

TEST(Ticket, CanBeTakenOnlyOnceItsCallerHasGone) {
    const testing::Scratch scratch;
    std::optional<Ticket> ticket(std::in_place, scratch / "a.h5", "/tmp/job", Words{"x", "y"});
    EXPECT_THAT(Ticket::take_abandoned(scratch / "a.h5"), IsEmpty());
    ticket.reset();
    EXPECT_THAT(Ticket::take_abandoned(scratch / "b.h5"), IsEmpty());
    const auto taken = Ticket::take_abandoned(scratch / "a.h5");
    ASSERT_THAT(taken, SizeIs(1));
    EXPECT_EQ(taken[0]->folder(), "/tmp/job");
    EXPECT_THAT(taken[0]->hosts(), ElementsAre("x", "y"));
    taken[0]->tear_up();
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST(Ticket, StandsForItsRunUntilThatIsStored) {
    const testing::Scratch scratch;
    const TicketDetails details{
        .run = {.run = {.run_id = "7", .test = "reduce"}}, .users = {"me"}, .ssh_ports = {2222}};
    std::optional<Ticket> ticket(std::in_place, scratch / "a.h5", "/tmp/job", Words{"x"}, details);
    const auto only = [&] { return std::move(Ticket::read_all(scratch / "a.h5").at(0)); };
    EXPECT_EQ(only()->state(), Ticket::State::running);
    ticket.reset();
    EXPECT_EQ(only()->state(), Ticket::State::caller_dead);
    EXPECT_THAT(only()->details().ssh_ports, ElementsAre(2222));
    EXPECT_EQ(only()->run_without_rows("").value().run.test, "reduce");
    only()->mark_stored();
    EXPECT_FALSE(only()->run_without_rows(""));
    EXPECT_THAT(Ticket::take_abandoned(scratch / "a.h5"), SizeIs(1));
}

TEST(Ticket, HoldsNoSecret) {
    const testing::Scratch scratch;
    const RunRecord run{.run = {.command = "rollcall run '--launcher-arg=-oProxyCommand=sshpass -p hunter2 ssh jump'"},
                        .facts = {{"", "tag.api_token", "hunter2"}}};
    const Ticket ticket(scratch / "a.h5", "/tmp/job", {"x"}, {.run = run});
    EXPECT_THAT(scratch.read(ticket.path()), ::testing::HasSubstr("tag.api_token"));
    EXPECT_THAT(scratch.read(ticket.path()), ::testing::Not(::testing::HasSubstr("hunter2")));
}

TEST(Ticket, IsPrivateOnlyWhenItHoldsArgumentsForSsh) {
    using std::filesystem::perms;
    const testing::Scratch scratch;
    const auto mode_of = [](const Ticket& ticket) { return std::filesystem::status(ticket.path()).permissions(); };
    const TicketDetails details{.ssh_arguments = {"-oProxyCommand=sshpass -p hunter2 ssh -W %h:%p jump"}};
    EXPECT_EQ(mode_of(Ticket(scratch / "a.h5", "/tmp/job1", {"x"}, details)), perms{0600});
    std::filesystem::permissions(scratch.write("a.h5", ""), perms{0666});
    EXPECT_EQ(mode_of(Ticket(scratch / "a.h5", "/tmp/job2", {"x"}, details)), perms{0600});
    EXPECT_EQ(mode_of(Ticket(scratch / "a.h5", "/tmp/job3", {"x"})), perms{0644});
    EXPECT_EQ(Ticket::take_abandoned(scratch / "a.h5").at(1)->details().ssh_arguments, details.ssh_arguments);
}

TEST(Ticket, OfAnotherHostIsTakenOnlyOnRequestAndOnceItIsSilent) {
    const testing::Scratch scratch;
    const std::filesystem::path path = scratch.write("a.h5.away.job", "another-host\n/tmp/job\nx\n");
    EXPECT_THAT(Ticket::take_abandoned(scratch / "a.h5", true), IsEmpty());
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now() - std::chrono::minutes(2));
    EXPECT_THAT(Ticket::take_abandoned(scratch / "a.h5"), IsEmpty());
    EXPECT_THAT(Ticket::take_abandoned(scratch / "a.h5", true), SizeIs(1));
}

TEST(Ticket, ThatIsCutAnywhereIsNeverTakenForAPass) {
    const testing::Scratch scratch;
    const TicketDetails details{.run = {.run = {.run_id = "7", .verdict = Verdict::pass}}};
    const std::filesystem::path path = Ticket(scratch / "a.h5", "/tmp/job", {"x", "y"}, details).path();
    for (std::uintmax_t size = std::filesystem::file_size(path) + 1; size-- > 0;) {
        std::filesystem::resize_file(path, size);
        const auto ticket = std::move(Ticket::read_all(scratch / "a.h5").at(0));
        if (ticket->state() == Ticket::State::unreadable) continue;
        EXPECT_EQ(ticket->run_without_rows("").value().run.verdict, Verdict::incomplete) << size;
        EXPECT_THAT(ticket->details().users, SizeIs(ticket->hosts().size())) << size;
    }
}

TEST(JobFolder, IsNeverAnotherFolderNorALinkToOne) {
    const testing::Scratch scratch;
    scratch.write("data/kept", "1");
    EXPECT_THROW(remove_job_folder(scratch / "data"), Failure);
    const std::filesystem::path link = scratch / new_job_name();
    std::filesystem::create_directory_symlink(scratch / "data", link);
    EXPECT_THROW(claim_job_folder(link), Failure);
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
