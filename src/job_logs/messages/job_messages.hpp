#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job_logs/culprits/log_evidence.hpp"
#include "job_logs/messages/log_time.hpp"

// What a job's text files say, before they are compared with each other. A number is -1, and a text is empty, where the
// file does not give it. `rank` is the rank in the job, unless a comment says otherwise.

namespace rollcall::job_logs {

/// What PyTorch's watchdog said about one call, over one line or several.
struct WatchdogMessage {
    WatchdogReport report;
    int group_rank = -1;
    bool timed_out = false;
    std::int64_t timeout_ms = -1;
    std::optional<LogTime> time;
};

/// An exception, or an error of PyTorch's watchdog.
struct RaisedError {
    int rank = -1;
    std::optional<FailureKind> kind;  ///< empty if other ranks or the launcher can have caused it
    std::string text;
    bool lost_peers = false;  ///< it says that other ranks were late or gone
    /// A traceback has none, so this is the time of the file's next message about the failure.
    std::optional<LogTime> time;
    bool follows_cancellation = false;  ///< it comes after Slurm's line about ending the job
};

/// Slurm kills what is left of a job after KillWait, which is 30 s by default.
constexpr std::int64_t longest_cancellation_s = 300;

/// Slurm's report of a failure on a host or, with no `kind`, of a job that it ended.
struct SlurmMessage {
    std::string host;
    std::optional<FailureKind> kind;
    std::string text;
    std::optional<LogTime> time;  ///< of a failure: as for `RaisedError`
};

/// NCCL's last error, as PyTorch quotes it.
struct QuotedError {
    int rank = -1;
    std::string text;

    auto operator<=>(const QuotedError&) const = default;
};

/// An entry in torchrun's summary. Each host's torchrun prints its own, whose "root cause" is only the first exit
/// there.
struct RankExit {
    int rank = -1;
    int local_rank = -1;
    std::string host;
    int exit_code = 0;  ///< negative for a signal
    std::optional<LogTime> time;
    bool was_stopped = false;              ///< by torchrun, after another rank's exit
    bool may_have_waited = false;          ///< a rank of this torchrun that is not named lost its peers or timed out
    std::optional<RaisedError> exception;  ///< that the summary quotes, or else the last one before it with no rank
};

/// A GPU of a process, as NCCL's RAS names it.
struct RasProcess {
    std::string address;
    int pid = -1;
    int device = -1;

    auto operator<=>(const RasProcess&) const = default;
};

struct RasMember {
    RasProcess process;
    int rank = -1;  ///< in the communicator
    int communicator_size = 0;
    std::int64_t launched = 0;

    bool operator==(const RasMember&) const = default;
};

/// A communicator whose ranks have launched different numbers of a collective.
struct RasMismatch {
    std::string communicator;
    std::string call;
    int size = 0;
    std::int64_t most_launched = 0;
    int ranks_with_most = 0;
    std::vector<RasMember> members;

    bool operator==(const RasMismatch&) const = default;
};

/// The answer to one query.
struct RasReport {
    int gpus = 0;                                 ///< of the whole job; 0 if it does not say
    std::map<RasProcess, bool> is_dead;           ///< of those that did not answer
    std::map<RasProcess, RasMember> memberships;  ///< each in the largest communicator that names it
    std::vector<RasMismatch> mismatches;
    std::set<std::string> errors;  ///< of communicators, as `Remote process exited or there was a network error`

    void add_membership(const RasMember& member);
};

/// An error of a GPU in the kernel's log, or a process that it killed.
struct KernelLine {
    std::string host;
    std::string file;
    std::string bus_id;  ///< `0000:3b:00`
    int code = 0;
    int pid = -1;
    std::optional<LogTime> time;  ///< to the minute
    std::int64_t age_s = 0;       ///< with no `time`: how long the log goes on after it

    auto operator<=>(const KernelLine&) const = default;
};

struct JobMessages {
    std::vector<WatchdogMessage> watchdog;
    std::vector<RaisedError> errors;  ///< the first of each rank in each file, and some whose rank is not known
    std::set<QuotedError> quoted_errors;
    std::vector<RankExit> exits;
    std::vector<SlurmMessage> slurm;
    std::vector<RasReport> ras;
    std::set<KernelLine> kernel;
    std::set<KernelLine> killed;  ///< for lack of memory
    /// What launchers' prefixes say. The hosts in NCCL's lines may be torn, so they still need to be confirmed.
    std::set<std::pair<int, std::string>> prefixed_hosts;
    std::set<std::pair<int, std::string>> labelled_hosts;
    int highest_rank = -1;            ///< in a prefix of PyTorch's
    std::set<int> ranks_with_output;  ///< by those prefixes
    bool has_shared_output = false;   ///< one file has the lines of several ranks
    bool has_cut_ras_report = false;

    /// Adds the messages of a later file.
    void merge(JobMessages&& later);
    bool shows_anything() const;
};

}  // namespace rollcall::job_logs
