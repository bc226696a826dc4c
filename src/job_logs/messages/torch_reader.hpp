#pragma once

#include <map>
#include <set>
#include <tuple>

#include "job_logs/messages/job_messages.hpp"
#include "job_logs/messages/prefixed_line.hpp"

namespace rollcall::job_logs {

/// Reads the messages of PyTorch, Python, torchrun and Slurm in one file, in which the lines of many ranks may be
/// mixed.
class TorchReader {
public:
    explicit TorchReader(JobMessages& messages) : messages_(messages) {}

    void take(const PrefixedLine& line);
    /// Call it after the last line.
    void finish() { take_time(cancelled_at_); }

private:
    /// The state of the lines that have one launcher's label.
    struct Output {
        std::set<int> open_tracebacks;       ///< by rank, and -1 for lines with none
        std::set<int> chained;               ///< the ranks whose next exception was raised while handling the last
        std::set<int> before_quote;          ///< the ranks whose next line is NCCL's last error
        std::optional<int> nccl_error_rank;  ///< the C++ logger gives only the first line of a message its rank
        bool was_empty = false;
        bool is_double_spaced = false;
        std::map<int, RaisedError> unranked_errors;  ///< the last one, by local rank
        bool has_unranked_wait = false;
        std::set<int> stopped_pids;
        RankExit exit;                         ///< the summary's entry that is being read
        std::optional<std::size_t> last_exit;  ///< the entry that a quoted traceback would belong to
        bool is_at_root_cause = false;
    };

    void take_watchdog(const WatchdogMessage& message, const PrefixedLine& line);
    void take_slurm(const SlurmMessage& message);
    /// Gives `time` to the messages before it that have none.
    void take_time(const std::optional<LogTime>& time);
    void take_quote(const PrefixedLine& line, Output& output);
    void take_traceback(const PrefixedLine& line, Output& output);
    void take_summary(const PrefixedLine& line, Output& output);
    void add_error(std::string_view text, const PrefixedLine& line, Output& output);

    JobMessages& messages_;
    std::map<std::string, Output, std::less<>> outputs_;
    /// Indexes into the watchdog's messages, by label, rank, rank in the group and the call's number.
    std::map<std::tuple<std::string, int, int, std::int64_t>, std::size_t> last_message_;
    std::map<int, std::size_t> error_of_rank_;
    std::set<int> waiting_ranks_;
    std::set<std::string> unranked_texts_;
    std::optional<LogTime> cancelled_at_;  ///< until a line shows that the job runs again
    std::size_t timed_errors_ = 0;
    std::size_t timed_slurm_messages_ = 0;
};

}  // namespace rollcall::job_logs
