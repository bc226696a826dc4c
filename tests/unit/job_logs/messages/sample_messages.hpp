#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>

#include "core/text.hpp"
#include "job_logs/messages/evidence.hpp"
#include "job_logs/messages/message_reader.hpp"

namespace rollcall::job_logs {

inline JobMessages messages_in(const std::string& text, const std::string& file = "job.log") {
    MessageReader reader(file);
    for (const std::string& line : split_text(text, '\n')) reader.take(line);
    return reader.finish();
}

inline GatheredEvidence gathered_from(const std::string& text, int least_ranks = 0,
                                      const std::string& file = "job.log") {
    NcclLog log;
    for (const std::string& line : split_text(text, '\n')) log.take(line);
    const NcclLogSummary nccl = log.summary();
    const JobMessages messages = messages_in(text, file);
    return gather_evidence(messages, RankPlaces(messages, nccl, least_ranks), std::nullopt);
}

inline LogEvidence evidence_in(const std::string& text, int least_ranks = 0) {
    return gathered_from(text, least_ranks).evidence;
}

inline ::testing::Matcher<RankFailure> is_failure(int rank, const ::testing::Matcher<std::string>& host,
                                                  const ::testing::Matcher<FailureKind>& kind,
                                                  const ::testing::Matcher<std::string>& message) {
    using ::testing::Field;
    return ::testing::AllOf(Field(&RankFailure::rank, rank), Field(&RankFailure::host, host),
                            Field(&RankFailure::kind, kind), Field(&RankFailure::message, message));
}

inline std::string with_prefix(const std::string& prefix, const std::string& text) {
    std::string prefixed;
    for (const std::string& line : split_text(text.substr(0, text.size() - 1), '\n')) prefixed += prefix + line + '\n';
    return prefixed;
}

/// Ranks 0-1 on oak1 and 2-3 on oak2, with pids from 700.
inline std::string nccl_lines_of_four_ranks() {
    std::string text;
    for (int rank = 0; rank < 4; ++rank) {
        const std::string head = fmt::format("oak{0}:70{1}:70{1} [{2}] NCCL INFO ", 1 + (rank / 2), rank, rank % 2);
        text += head + fmt::format("Bootstrap: Using eth0:192.0.2.{}<0>\n", 1 + (rank / 2));
        text += head + fmt::format(
                           "ncclCommInitRank comm 0xa rank {0} nranks 4 cudaDev {1} nvmlDev {1} busId {1}b000 "
                           "commId 0x1 - Init COMPLETE\n",
                           rank, rank % 2);
    }
    return text;
}

/// At noon on 5 March, after 600 s.
inline std::string timeout_of(int rank, int shown_rank = 1) {
    return fmt::format(
        "[rank{0}]:[E305 12:00:00.10 ProcessGroupNCCL.cpp:632] [Rank {1}] Watchdog caught collective operation "
        "timeout: "
        "WorkNCCL(SeqNum=8, OpType=ALLREDUCE, NumelIn=64, NumelOut=32, Timeout(ms)=600000) ran for 600080 milliseconds "
        "before timing out.\n"
        "[rank{0}]:[E305 12:00:00.20 ProcessGroupNCCL.cpp:2268] [PG ID 1 PG GUID 5(tp) Rank 1]  failure detected by "
        "watchdog at work sequence id: 8 PG status: last enqueued work: 9, last completed work: 7\n",
        rank, shown_rank);
}

inline std::string traceback_of(const std::string& exception) {
    return "Traceback (most recent call last):\n  File \"train.py\", line 3, in <module>\n    step()\n" + exception +
           '\n';
}

/// torchrun's summary, with one entry.
inline std::string summary_of_exit(int rank, int exit_code, const std::string& time = "11:59:00") {
    return traceback_of("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") +
           fmt::format(
               "============\ntrain.py FAILED\n------------\nFailures:\n  <NO_OTHER_FAILURES>\n------------\n"
               "Root Cause (first observed failure):\n[0]:\n  time      : 2026-03-05_{}\n"
               "  host      : oak2.example.org\n  rank      : {} (local_rank: {})\n"
               "  exitcode  : {} (pid: 703)\n  error_file: <N/A>\n  traceback : none\n============\n",
               time, rank, rank % 2, exit_code);
}

inline const std::string ras_heading = R"(Job summary
===========

  Nodes  Processes         GPUs  Processes     GPUs
(total)   per node  per process    (total)  (total)
      2          2            1          4        4

Communicators... (0.00s)
=============

Group     Comms     Nodes     Ranks     Ranks     Ranks    Status  Errors
    #  in group  per comm  per node  per comm  in group
    0         1         2         2         4         4   RUNNING  MISMATCH
    1         2         1         2         2         4   RUNNING      OK

)";

inline std::string ras_text_with_rank_behind(int most) {
    return ras_heading + fmt::format(R"(#0-0 (00000000000000ab) MISMATCH
  Communicator ranks have different AllReduce operation counts
  3 ranks have launched up to operation {}
  Rank 3 has launched up to operation {} -- GPU 1 managed by process 703 on node 192.0.2.2
)",
                                     most, most - 1);
}

/// Rank 1 is behind, and rank 2 is dead.
inline const std::string ras_json = R"({
  "nccl_version": "2.29.1",
  "communicators_count": 1,
  "communicators": [
    {"hash": "0xab", "size": 3,
     "ranks": [
       {"rank": 0, "host": "192.0.2.1", "pid": 700, "cuda_dev": 0, "status": {"init_state": 0, "async_error": 0},
        "collective_counts": {"Broadcast": 2, "AllReduce": 9}},
       {"rank": 1, "host": "192.0.2.1", "pid": 701, "cuda_dev": 1, "status": {"init_state": 7, "async_error": 0},
        "collective_counts": {"Broadcast": 2, "AllReduce": 8}}],
     "missing_ranks": [
       {"rank": 2, "host": "192.0.2.2", "pid": 702, "cuda_dev": 0,
        "status": {"unresponsive": true, "considered_dead": true}}]}
  ]
}
)";

}  // namespace rollcall::job_logs
