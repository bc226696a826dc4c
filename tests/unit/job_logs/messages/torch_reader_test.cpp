#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "sample_messages.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

const std::string no_memory = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";

TEST(WatchdogLines, GiveOneReportWithTheRankOfTheJobAndNotOfTheGroup) {
    const std::string at_abort =
        "  what():  [PG ID 1 PG GUID 5(tp) Rank 1] Process group watchdog thread terminated with exception: [Rank 1] "
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=8, OpType=ALLREDUCE, Timeout(ms)=600000)\n";
    const LogEvidence evidence = evidence_in(timeout_of(11) + at_abort);
    EXPECT_THAT(evidence.watchdog_reports, ElementsAre(FieldsAre(11, "5", "tp", 8, "ALLREDUCE", 64, 32, 9, 7)));
    EXPECT_THAT(evidence.failures, IsEmpty());
    EXPECT_EQ(evidence_in(timeout_of(11, 11)).watchdog_reports.size(), 1U)
        << "later versions show the job's rank first";
}

TEST(WatchdogLines, OfOldVersionsGiveNoRankUnlessTheGroupIsTheDefaultOne) {
    EXPECT_THAT(evidence_in("Epoch 0: 6%|#  [E ProcessGroupNCCL.cpp:458] [Rank 3] Watchdog caught collective operation "
                            "timeout: WorkNCCL(SeqNum=96, OpType=BROADCAST, Timeout(ms)=1800000) ran for 1800001")
                    .watchdog_reports,
                ElementsAre(FieldsAre(-1, "", "", 96, "BROADCAST", -1, -1, -1, -1)));
    EXPECT_THAT(evidence_in("[PG 0 (default_pg) Rank 3] Timeout at NCCL work: 1, last enqueued NCCL work: 2, last "
                            "completed NCCL work: 18446744073709551615.")
                    .watchdog_reports,
                ElementsAre(FieldsAre(3, "0", "default_pg", 1, "", -1, -1, 2, -1)));
    EXPECT_THAT(evidence_in("[rank9]:[E ProcessGroupNCCL.cpp:1] [PG 2 Rank 1] Exception (either an error or timeout) "
                            "detected by watchdog at work: 5, last enqueued NCCL work: 6, last completed NCCL work: 4.")
                    .watchdog_reports,
                ElementsAre(FieldsAre(9, "", "", 5, "", -1, -1, 6, 4)));
}

TEST(WatchdogLines, OfARankThatWasOnlyToldToDumpNameNoCall) {
    EXPECT_THAT(
        evidence_in("[rank2]:[E305 12:00:01.1 ProcessGroupNCCL.cpp:1] [PG ID 0 PG GUID 0(default_pg) Rank 2] "
                    "Received a dump signal due to a collective timeout from  rank 3 and we will try our best to "
                    "dump the debug info. Last enqueued NCCL work: 3, last completed NCCL work: 3.This is")
            .watchdog_reports,
        ElementsAre(FieldsAre(2, "0", "default_pg", -1, "", -1, -1, 3, 3)));
}

TEST(Exceptions, CountAgainstTheirRankWhateverTheLauncherPutsBeforeThem) {
    for (const char* prefix : {"", " 7: ", "oak2: ", "[default1]:", "[rank1]:", "[1,3]<stderr>:", "(Worker pid=7) ",
                               "2026-03-05T11:00:00.1Z ", "any text | "}) {
        EXPECT_THAT(evidence_in(with_prefix(prefix, with_prefix("[rank3]: ", traceback_of(no_memory)))).failures,
                    ElementsAre(is_failure(3, _, FailureKind::out_of_memory, no_memory)))
            << prefix;
    }
}

TEST(WatchdogLines, OfTwoRanksThatAreJoinedBothCount) {
    std::string joined = timeout_of(4) + timeout_of(5);
    std::erase(joined, '\n');
    EXPECT_THAT(evidence_in(joined).watchdog_reports, ElementsAre(FieldsAre(4, "5", _, 8, "ALLREDUCE", _, _, 9, 7),
                                                                  FieldsAre(5, "5", _, 8, "ALLREDUCE", _, _, 9, 7)));
}

TEST(Exceptions, CountWithoutTheRestOfTheirTraceback) {
    EXPECT_THAT(evidence_in("[rank3]: " + no_memory).failures, ElementsAre(is_failure(3, "", _, no_memory)));
    EXPECT_THAT(evidence_in("[rank3]: Error: no checkpoint found, so training starts anew").failures, IsEmpty());
}

TEST(Exceptions, ThatMayHaveBeenCaughtBlameNobody) {
    EXPECT_THAT(evidence_in(traceback_of(no_memory)).failures, IsEmpty());
    // This is torchrun's prefix with `--role rank`, which has the local rank.
    EXPECT_THAT(evidence_in(with_prefix("[rank1]:", traceback_of(no_memory))).failures, IsEmpty());
}

TEST(Exceptions, ThatOtherRanksCanCauseBlameNobody) {
    for (const char* exception :
         {"torch.distributed.DistBackendError: NCCL communicator was aborted on rank 1.",
          "torch.distributed.DistNetworkError: failed to recv, got 0 bytes", "KeyboardInterrupt",
          "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer",
          "RuntimeError: DataLoader worker (pid 9) is killed by signal: Terminated.",
          "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error"}) {
        EXPECT_THAT(evidence_in(with_prefix("[rank3]: ", traceback_of(exception)) + summary_of_exit(3, 1)).failures,
                    IsEmpty())
            << exception;
    }
}

TEST(Exceptions, AfterTheRanksOwnTimeoutBlameNobody) {
    const std::string raised =
        with_prefix("[rank3]: ", traceback_of("RuntimeError: CUDA error: unspecified launch failure"));
    EXPECT_THAT(evidence_in(timeout_of(3) + raised).failures, IsEmpty());
    EXPECT_THAT(evidence_in(timeout_of(2) + raised + timeout_of(3)).failures,
                ElementsAre(is_failure(3, "", FailureKind::gpu_error, _)));
}

TEST(Exceptions, InAChainAreReportedByTheLastUnlessAnEarlierOneSaysMore) {
    const auto failures_of = [](const std::string& first, const std::string& second) {
        return evidence_in(with_prefix("[rank3]: ", traceback_of(first) +
                                                        "\nDuring handling of the above exception, another exception "
                                                        "occurred:\n\n" +
                                                        traceback_of(second)))
            .failures;
    };
    EXPECT_THAT(failures_of("KeyError: 3", "data.BadShard: 3"), ElementsAre(is_failure(3, "", _, "data.BadShard: 3")));
    EXPECT_THAT(failures_of(no_memory, "RuntimeError: step failed"), ElementsAre(is_failure(3, "", _, no_memory)));
    EXPECT_THAT(failures_of("RuntimeError: Socket Timeout", "RuntimeError: step failed"), IsEmpty());
}

TEST(Exceptions, OfTheWatchdogsThreadShowAnErrorOfTheGpu) {
    EXPECT_THAT(
        evidence_in("[rank5]:[E305 12:00:00.1 ProcessGroupNCCL.cpp:1] [PG ID 1 PG GUID 2 Rank 1] Process group "
                    "watchdog thread terminated with exception: CUDA error: uncorrectable ECC error encountered")
            .failures,
        ElementsAre(is_failure(5, "", FailureKind::gpu_error, "CUDA error: uncorrectable ECC error encountered")));
}

TEST(LastErrors, BelongToTheRankWhoseMessageTheyContinue) {
    const std::string start =
        "[rank4]:[E305 12:00:00.1 ProcessGroupNCCL.cpp:1] [Rank 0] NCCL error: remote process exited\n"
        "ncclRemoteError: A call failed.\nLast error:\n";
    EXPECT_THAT(messages_in(start + "oak:1:1 [0] NCCL INFO misc/socket.cc:50 -> 3\nConnection closed\nframe #0\n")
                    .quoted_errors,
                ElementsAre(FieldsAre(4, "Connection closed")));
    EXPECT_THAT(messages_in(start + "\nException raised from checkForNCCLErrors\n").quoted_errors, IsEmpty());
    EXPECT_THAT(messages_in(start + "\nstep 7, loss 2.5\n").quoted_errors, IsEmpty());
    EXPECT_THAT(messages_in("Upload failed. Last error:\nHTTP 500\n").quoted_errors, IsEmpty());
}

TEST(TorchrunsSummary, GivesTheHostOfTheRankAndOfThoseBeforeItThere) {
    EXPECT_THAT(evidence_in(summary_of_exit(3, -6)).hosts,
                ElementsAre(Pair(2, "oak2.example.org"), Pair(3, "oak2.example.org")));
    EXPECT_EQ(evidence_in(nccl_lines_of_four_ranks() + summary_of_exit(3, -6)).hosts.at(3), "oak2");
}

TEST(TorchrunsSummary, BlamesACrashOrAKillOnlyBeforeTheFirstTimeout) {
    EXPECT_THAT(evidence_in(summary_of_exit(3, -11) + timeout_of(0)).failures,
                ElementsAre(is_failure(3, "oak2.example.org", FailureKind::crash, HasSubstr("SIGSEGV"))));
    EXPECT_THAT(evidence_in(summary_of_exit(3, -9)).failures, ElementsAre(is_failure(3, _, FailureKind::killed, _)));
    EXPECT_THAT(evidence_in(timeout_of(0) + summary_of_exit(3, -9, "12:00:40")).failures, IsEmpty());
    for (const int code : {-6, -15, 1}) EXPECT_THAT(evidence_in(summary_of_exit(3, code)).failures, IsEmpty()) << code;
}

TEST(TorchrunsSummary, DoesNotBlameARankThatTorchrunKilled) {
    const std::string entry =
        "Failures:\n[1]:\n  time      : 2026-03-05_11:00:00\n  host      : oak2\n  rank      : 2 (local_rank: 0)\n"
        "  exitcode  : -9 (pid: 702)  (SIGKILL)\n";
    EXPECT_THAT(evidence_in(entry).failures, ElementsAre(is_failure(2, "oak2", FailureKind::killed, _)));
    EXPECT_THAT(evidence_in("W0305 api.py:897] Sending process 702 closing signal SIGTERM\n" + entry).failures,
                IsEmpty());
}

TEST(TorchrunsSummary, GivesATracebackWithNoRankItsRank) {
    EXPECT_THAT(evidence_in(traceback_of(no_memory) + summary_of_exit(3, 1)).failures,
                ElementsAre(is_failure(3, _, FailureKind::out_of_memory, no_memory)));
    EXPECT_THAT(
        evidence_in(with_prefix("0: ", traceback_of(no_memory)) + with_prefix("1: ", summary_of_exit(3, 1))).failures,
        IsEmpty());
    EXPECT_THAT(
        evidence_in(traceback_of("RuntimeError: Socket Timeout") + traceback_of(no_memory) + summary_of_exit(3, 1))
            .failures,
        IsEmpty());
}

TEST(HostsOfRanks, ComeFromNcclOnlyIfItsCommunicatorIsAsLargeAsTheJob) {
    EXPECT_EQ(evidence_in(nccl_lines_of_four_ranks(), 4).hosts.size(), 4U);
    EXPECT_THAT(evidence_in(nccl_lines_of_four_ranks(), 8).hosts, IsEmpty());
    EXPECT_THAT(evidence_in(nccl_lines_of_four_ranks() + timeout_of(4)).hosts, IsEmpty());
}

TEST(HostsOfRanks, ComeFromALaunchersLabelUnlessItIsUnclear) {
    EXPECT_THAT(evidence_in(with_prefix("oak7: ", timeout_of(9))).hosts, ElementsAre(Pair(9, "oak7")));
    EXPECT_THAT(evidence_in(with_prefix("stderr: ", timeout_of(9))).hosts, IsEmpty());
    EXPECT_THAT(evidence_in(with_prefix("oak7: ", timeout_of(9)) + with_prefix("oak8: ", timeout_of(9))).hosts,
                IsEmpty());
    EXPECT_THAT(evidence_in("1: oak7:5:5 [0] NCCL INFO Using network IB\n" + with_prefix("1: ", timeout_of(9)) +
                            with_prefix("2: ", timeout_of(17)))
                    .hosts,
                ElementsAre(Pair(9, "oak7")));
}

TEST(MixedLines, OfSeveralRanksGiveTheSameFailuresInAnyOrder) {
    EXPECT_TRUE(rc::check([] {
        std::vector<std::vector<std::string>> outputs;
        for (const std::string& text : {with_prefix("[rank3]: ", traceback_of(no_memory)), timeout_of(1),
                                        with_prefix("[rank2]: ", traceback_of("RuntimeError: Socket Timeout")),
                                        nccl_lines_of_four_ranks(), ras_heading})
            outputs.push_back(split_text(text, '\n'));
        std::string mixed;
        while (!outputs.empty()) {
            const auto output = outputs.begin() + *rc::gen::inRange<int>(0, static_cast<int>(outputs.size()));
            mixed += output->front() + '\n';
            output->erase(output->begin());
            if (output->empty()) outputs.erase(output);
        }
        const LogEvidence evidence = evidence_in(mixed);
        RC_ASSERT(evidence.failures.size() == 1U);
        RC_ASSERT(evidence.failures[0].rank == 3);
        RC_ASSERT(evidence.failures[0].host == "oak2");
        RC_ASSERT(evidence.watchdog_reports.size() == 1U);
    }));
}

TEST(DamagedText, NeverThrowsOrMakesAWaitingRankFail) {
    const std::string whole = nccl_lines_of_four_ranks() + timeout_of(3) + summary_of_exit(3, -6, "12:01:00") +
                              ras_text_with_rank_behind(9) +
                              "Mar  5 11:50:00 oak2 kernel: NVRM: Xid (PCI:0000:1b:00): 13, x\n";
    EXPECT_TRUE(rc::check([&] {
        const auto any_place = rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, whole.size()));
        std::string text = whole;
        text.erase(*any_place, *any_place);
        RC_ASSERT(evidence_in(text).failures.empty());
        text = whole + ras_json;
        for (int i = 0; i < 20; ++i)
            text[text.size() - 1 - *any_place] = *rc::gen::elementOf(std::string("[]{}:#( 9\n-"));
        for (const auto& [rank, host] : evidence_in(text).hosts) RC_ASSERT(rank >= 0 && !host.empty());
    }));
}

}  // namespace
}  // namespace rollcall::job_logs
