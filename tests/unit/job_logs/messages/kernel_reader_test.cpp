#include <gmock/gmock.h>

#include "sample_messages.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

const std::string fell_off =
    "NVRM: Xid (PCI:0000:1B:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.\n";

GatheredEvidence with_hung_job(const std::string& kernel_log, const std::string& file = "job.log") {
    return gathered_from(nccl_lines_of_four_ranks() + timeout_of(0) + kernel_log, 0, file);
}

TEST(KernelLog, IsReadInEveryFormThatHasADate) {
    for (const char* prefix :
         {"Mar  5 11:50:00 oak2 kernel: ", "Mar 05 11:50:00 oak2.example.org kernel: [ 12.500000] ",
          "2026-03-05T11:50:00.123456+01:00 oak2 kernel: ", "oak2: [Thu Mar  5 11:50:00 2026] ",
          "oak2: 2026-03-05T11:50:00,123456+00:00 ", "Thu 2026-03-05 11:50:00 UTC oak2 kernel: "}) {
        EXPECT_THAT(
            with_hung_job(prefix + fell_off).evidence.gpu_errors,
            ElementsAre(FieldsAre("oak2", "0000:1b:00", 79, true, true, "Xid 79 (the GPU has fallen off the bus)", 3)))
            << prefix;
    }
}

TEST(KernelLog, WithNoDateIsTiedToTheJobOnlyByAProcessOfIt) {
    EXPECT_FALSE(with_hung_job("oak2: [ 12.500000] " + fell_off).evidence.gpu_errors.at(0).is_dated);
    EXPECT_THAT(with_hung_job("oak2: [ 12.500000] NVRM: Xid (PCI:0000:99:00): 48, pid=702, name=python, ECC\n")
                    .evidence.gpu_errors,
                ElementsAre(FieldsAre("oak2", _, 48, true, true, _, 2)));
}

TEST(KernelLog, WithNoHostTakesItOnlyFromAFileNamedAfterOneOfTheJobs) {
    const auto host_for = [](const std::string& file) {
        return with_hung_job("[ 12.500000] " + fell_off, file).evidence.gpu_errors.at(0).host;
    };
    EXPECT_EQ(host_for("logs/dmesg-oak2.txt"), "oak2");
    EXPECT_EQ(host_for("logs/oak2/dmesg"), "oak2");
    for (const char* file : {"dmesg.txt", "oak21.txt", "oak1-and-oak2.txt"}) EXPECT_EQ(host_for(file), "") << file;
}

TEST(KernelLog, OfAnotherDayOrHostIsSetAside) {
    for (const std::string& log :
         {"Mar  1 11:50:00 oak2 kernel: " + fell_off, "Mar  7 11:50:00 oak2 kernel: " + fell_off,
          "Mar  5 11:50:00 elm1 kernel: " + fell_off,
          "oak2: [ 12.500000] " + fell_off + "oak2: [900000.100000] eth0: link up\n"}) {
        const GatheredEvidence gathered = with_hung_job(log);
        EXPECT_THAT(gathered.evidence.gpu_errors, IsEmpty()) << log;
        EXPECT_THAT(gathered.unrelated_gpu_errors, SizeIs(1)) << log;
    }
}

TEST(KernelLog, SomeHoursAwayMayBeInAnotherTimeZoneAndIsNotTiedToTheJob) {
    for (const char* time : {"08:50:00", "12:20:00"})
        EXPECT_FALSE(
            with_hung_job(fmt::format("Mar  5 {} oak2 kernel: {}", time, fell_off)).evidence.gpu_errors.at(0).is_dated);
}

TEST(KernelLog, ShowsNoFaultyGpuForErrorsOfSoftwareOrOfALink) {
    for (const int code : {13, 31, 43, 45, 63, 74, 94, 9999}) {
        const std::string line =
            fmt::format("Mar  5 11:50:00 oak2 kernel: NVRM: Xid (PCI:0000:1b:00): {}, pid=703\n", code);
        EXPECT_FALSE(with_hung_job(line).evidence.gpu_errors.at(0).stops_work) << code;
    }
    EXPECT_THAT(messages_in("[ 1.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 79, Non-fatal\n").kernel, IsEmpty());
}

TEST(LogTimes, WithNoYearAreComparedAcrossTheNewYear) {
    const LogTime before = log_time_in("[E1231 23:59:49.68 Utils.hpp:137]").value();
    EXPECT_EQ(seconds_between(before, log_time_in("[E101 00:00:01.7]").value()), 12);
    EXPECT_EQ(seconds_between(log_time_in("2027-01-01_00:00:01").value(), before), -12);
    EXPECT_EQ(log_time_of(1798761589), log_time_in("[Thu Dec 31 23:59:49 2026]"));
    EXPECT_FALSE(log_time_in("GPU 0000:18:00:00 at 12:00:00"));
}

}  // namespace
}  // namespace rollcall::job_logs
