#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

// What a job's text logs say about its failure, as plain data. A rank is numbered within the whole job, and a number is
// -1 where the logs do not give it.

namespace rollcall::job_logs {

/// What one rank's watchdog said about one group. Several reports of a rank and group may each give a part.
struct WatchdogReport {
    int rank = -1;
    std::string group;         ///< PyTorch's `PG GUID`, which is the name in a dump; empty if the line lacks it
    std::string description;   ///< `default_pg`
    std::int64_t number = -1;  ///< `SeqNum` of the call that timed out or failed; -1 if the line only gives counts
    std::string call;          ///< `OpType`, as printed: `ALLREDUCE`
    std::int64_t input_count = -1;
    std::int64_t output_count = -1;
    std::int64_t last_enqueued = -1;
    std::int64_t last_completed = -1;
};

enum class FailureKind : std::uint8_t {
    gpu_error,      ///< an error of the GPU's runtime, such as an illegal address or an ECC error
    out_of_memory,  ///< of the GPU or the host
    exception,      ///< any other exception of the job's own code
    crash,          ///< it ended with SIGSEGV, SIGBUS, SIGFPE or SIGILL
    killed,         ///< it ended with SIGKILL
    lost,           ///< NCCL's RAS calls it dead, or has no answer from it
};

/// A failure of the rank itself. A timeout, an error of communication, SIGTERM and SIGABRT are none: other ranks cause
/// those.
struct RankFailure {
    int rank = -1;  ///< -1 if only its host is known
    std::string host;
    FailureKind kind = FailureKind::exception;
    std::string message;  ///< one line, as the log has it
    std::string advice;   ///< whole sentences from the table of causes, if that knows the message
};

/// A communicator whose ranks, by NCCL's RAS, have launched different numbers of one collective.
struct LaunchCounts {
    struct Member {
        int rank = -1;  ///< -1 if only its host is known
        std::string host;
        std::int64_t launched = 0;
    };
    std::string communicator;
    std::string call;  ///< `AllReduce`; empty where RAS counts all collectives together
    int size = 0;
    std::int64_t most_launched = 0;  ///< by any member, listed or not
    int ranks_with_most = 0;
    bool is_steady = false;       ///< two reports have these counts, so the job is not running
    std::vector<Member> members;  ///< those that RAS names, which is only a few when many have the same count
};

/// An error of a GPU in the kernel's log.
struct KernelGpuError {
    std::string host;  ///< empty if the line lacks it
    std::string bus_id;
    int code = 0;
    bool stops_work = false;  ///< false for an event that only informs, or that follows from a process being ended
    bool is_dated = false;    ///< its time or process id ties it to this job's failure; otherwise it may be old
    std::string message;      ///< the error's name and meaning
    int rank = -1;            ///< the rank that used this GPU or had the line's process id, if a log tells
};

struct LogEvidence {
    int ranks = -1;                    ///< the size of the job
    std::map<int, std::string> hosts;  ///< by rank
    std::vector<WatchdogReport> watchdog_reports;
    std::vector<RankFailure> failures;
    std::vector<LaunchCounts> launch_counts;
    std::vector<KernelGpuError> gpu_errors;
    /// Ranks whose dump is there but could not be read. They are not blamed for leaving none.
    std::vector<int> unreadable_dumps;
    /// Ranks whose first exception says that other ranks were late or gone. They were waiting.
    std::vector<int> lost_their_peers;
    /// Where each rank writes a file of its own: the ranks that are seen in one. Another's file may not have been
    /// given.
    std::optional<std::set<int>> ranks_with_output;
};

}  // namespace rollcall::job_logs
