#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/parts.hpp"

// What a job's text files say, as plain data. A number is -1, and a string is empty, where no file tells the value.
// `rank` is always the rank in the job, and never a guess. `time_s` is a clock's reading in an unknown time zone and
// year, so it only orders the messages of one job.

namespace rollcall::job_logs {

/// A call that PyTorch's watchdog gave up on. The rank that reports it was waiting in it.
struct FailedCall {
    int rank = -1;
    std::string host;
    int group_rank = -1;            ///< from `[Rank N]`
    std::string group;              ///< `DumpGroup::name`. PyTorch before 2.5 does not print it.
    std::string group_description;  ///< `default_pg`, `tp`
    std::int64_t sequence = -1;     ///< `SeqNum`
    std::string operation;          ///< `OpType`: `ALLREDUCE`, `_ALLGATHER_BASE`, `SEND`, `COALESCED`
    std::int64_t input_count = -1;
    std::int64_t output_count = -1;
    std::int64_t timeout_ms = -1;
    bool timed_out = true;  ///< otherwise NCCL reported an error, which is also a `RankError`
    std::int64_t last_enqueued = -1;
    std::int64_t last_completed = -1;
    double time_s = -1;

    bool operator==(const FailedCall&) const = default;
};

/// Where a rank stood in a group when it was told to write its dump. If the two numbers are equal, it was not waiting.
struct GroupProgress {
    int rank = -1;
    std::string host;
    int group_rank = -1;
    std::string group;
    std::string group_description;
    std::int64_t last_enqueued = -1;
    std::int64_t last_completed = -1;

    bool operator==(const GroupProgress&) const = default;
};

enum class RankErrorKind : std::uint8_t {
    out_of_memory,  ///< of the GPU
    gpu_error,      ///< `CUDA error: ...`, or a library's error on the GPU
    exception,      ///< any other exception that ended a Python traceback
    nccl_error,  ///< `text` is NCCL's last error if PyTorch gives it: see `cause_of`. It may follow another's failure.
    stuck_watchdog,  ///< PyTorch's watchdog itself hung. Ranks that only wait report this too.
    lost_peer,       ///< a timeout, a closed connection, or a signal from the launcher: never the first failure
};

/// An error that a rank raised itself. Equal errors of one rank are listed once.
struct RankError {
    int rank = -1;
    std::string host;
    RankErrorKind kind = RankErrorKind::exception;
    std::string text;
    /// It ended the process, or has the `[rankN]:` that PyTorch gives only to an exception that nothing caught.
    /// Otherwise the program may have caught it, printed it and gone on.
    bool is_fatal = false;
    double time_s = -1;

    bool operator==(const RankError&) const = default;
};

/// An entry in torchrun's summary of failures. Each host's torchrun prints its own, and its "root cause" is only the
/// first exit that it saw on that host: often SIGABRT from the watchdog of a rank that waited.
struct RankExit {
    int rank = -1;
    std::string host;
    int local_rank = -1;
    int pid = -1;
    int exit_code = 0;   ///< negative for a signal
    std::string signal;  ///< `SIGKILL`
    bool is_first_on_host = false;
    bool was_stopped_by_launcher = false;  ///< torchrun says that it sent this process a signal
    double time_s = -1;

    bool operator==(const RankExit&) const = default;
};

/// A process that NCCL's RAS names.
struct RasProcess {
    int rank = -1;     ///< in the job
    std::string host;  ///< its name if a file tells it, and else its address
    int pid = -1;
    int communicator_rank = -1;

    bool operator==(const RasProcess&) const = default;
};

enum class RasProblem : std::uint8_t {
    dead,          ///< RAS has given the process up
    unresponsive,  ///< it did not answer this query
    error,         ///< it has an error in the communicator, which may follow another's failure
    behind,        ///< it has launched fewer operations than others. In a running job that is normal for a moment.
};

struct RasFinding {
    RasProblem problem = RasProblem::dead;
    RasProcess process;
    std::string communicator;  ///< its hash in hexadecimal; empty for a finding about the whole process
    int communicator_size = -1;
    std::string detail;  ///< the error, or the operation: `AllReduce`
    std::int64_t launched = -1;
    std::int64_t most_launched = -1;
    std::vector<RasProcess> ahead;  ///< those that RAS names as having launched more. Its text names only a few.
    int reports = 1;                ///< how many of the RAS reports hold this finding with these counts

    bool operator==(const RasFinding&) const = default;
};

enum class EventTime : std::uint8_t {
    not_known,     ///< the kernel's log or the job's files have no date
    near_failure,  ///< or it names a process of the job
    other_time,    ///< long before or after the job's failure: it must blame nobody
};

/// The errors of one code that the kernel's log has for one GPU. Only `GpuEvent::hardware` as `event.cause` shows a
/// faulty GPU.
struct KernelGpuError {
    GpuEvent event;  ///< `host` may be empty, and `uuid` is
    std::string pci_address;
    int rank = -1;  ///< if the line names a process of the job, or the job's log says which rank has that GPU
    EventTime when = EventTime::not_known;
    std::string text;  ///< of the last such line
};

struct JobMessages {
    std::vector<FailedCall> failed_calls;
    std::vector<GroupProgress> progress;
    std::vector<RankError> errors;
    std::vector<RankExit> exits;
    int ras_reports = 0;
    std::vector<RasFinding> ras;  ///< of the last report
    std::vector<KernelGpuError> gpu_errors;
    std::map<int, std::string> host_of_rank;  ///< without the ranks about which the files disagree
    std::vector<int> ranks_with_output;       ///< sorted: those that wrote any line with `[rankN]:`
    int world_size = -1;
};

}  // namespace rollcall::job_logs
