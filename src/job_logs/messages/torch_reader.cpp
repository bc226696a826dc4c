#include "job_logs/messages/torch_reader.hpp"

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "core/text.hpp"
#include "job_logs/messages/slurm_line.hpp"
#include "job_logs/messages/watchdog_line.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::size_t longest_error = 400;
constexpr std::size_t longest_quote = 1024;
constexpr std::size_t most_unranked_errors = 20;
/// Lines that are further apart are not about the same timeout.
constexpr std::int64_t longest_message_s = 300;

// What a healthy rank raises when its peers are late or gone.
constexpr std::string_view errors_of_waiting[] = {
    "DistBackendError",
    "DistNetworkError",
    "DistStoreError",
    "DistError",
    "Rendezvous",
    "NCCL error",
    "NCCL Error",
    "NCCL communicator",
    "ncclUniqueId",
    "collective operation timeout",
    "gloo/",
    "Gloo ",
    "monitoredBarrier",
    "store based barrier",
    "Socket Timeout",
    "Timed out waiting",
};
// Any rank may raise these, whether or not it is the faulty one.
constexpr std::string_view errors_of_any_rank[] = {
    "watchdog got stuck",
    "Connection closed",
    "Connection reset",
    "Connection refused",
    "Broken pipe",
    "Detected mismatch between collectives",
    "DDP expects same model",
    "CheckpointException",
    "peer GPU memory",
    "uncorrectable NVLink error",
    "KeyboardInterrupt",
    "SignalException",
    "SIGTERM",
    "signal: Terminated",
};
constexpr std::string_view memory_errors[] = {"out of memory", "MemoryError", "can't allocate memory"};
constexpr std::string_view gpu_runtime_errors[] = {"CUDA error", "CUDA driver error", "HIP error", "cuDNN error",
                                                   "AcceleratorError"};
// A launcher raises these because a rank has failed.
constexpr std::string_view launcher_errors[] = {"ChildFailedError", "CalledProcessError", "ProcessExitedException",
                                                "ProcessRaisedException"};
constexpr std::string_view lines_after_quote[] = {"Exception raised from", "Traceback (most", "terminate called",
                                                  "NCCL error", "During handling"};
// Only a line with one of these begins a message.
constexpr std::string_view opening_words[] = {"Traceback (most", "NCCL error", "Error: ",  " with exception: ",
                                              "what():",         "got stuck",  "      : ", " closing signal ",
                                              "Root Cause (",    "Failures:"};

bool mentions_any(std::string_view text, std::span<const std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return mentions(text, part); });
}

/// A log that was cut, or searched with grep, may have only the last line of a traceback.
bool starts_with_exception(std::string_view text) {
    const std::string_view name = text.substr(0, text.find(": "));
    return name.size() < text.size() && name != "Error" && is_exception_name(name) &&
           !mentions_any(name, launcher_errors) && !name.starts_with("nccl");
}

/// Whether it is the line that ends a traceback. A line with a rank cannot be another process's, so any class will do.
bool ends_traceback(const PrefixedLine& line) {
    const std::string_view text = trim(line.text);
    const std::string_view name = text.substr(0, text.find(':'));
    if (line.rank < 0) return is_exception_name(name) && !name.starts_with("nccl");
    return !line.text.starts_with(' ') && !name.empty() &&
           std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
}

/// Empty if other ranks or the launcher can have caused it.
std::optional<FailureKind> kind_of_exception(std::string_view text) {
    if (mentions_any(text, errors_of_waiting) || mentions_any(text, errors_of_any_rank)) return std::nullopt;
    if (mentions_any(text, memory_errors)) return FailureKind::out_of_memory;
    return mentions_any(text, gpu_runtime_errors) ? FailureKind::gpu_error : FailureKind::exception;
}

}  // namespace

void TorchReader::take(const PrefixedLine& line) {
    if (cancelled_at_ || mentions(line.text, " closing signal ") || mentions(line.text, " failed (exitcode: "))
        take_time(log_time_in(line.whole));
    if (const auto message = parse_watchdog_line(line)) take_watchdog(*message, line);
    if (const auto message = parse_slurm_line(line.whole)) take_slurm(*message);
    auto known = outputs_.find(line.label);
    if (known == outputs_.end()) {
        if (!mentions_any(line.text, opening_words)) return;
        known = outputs_.emplace(line.label, Output{}).first;
    }
    take_quote(line, known->second);
    take_traceback(line, known->second);
    take_summary(line, known->second);
}

void TorchReader::take_time(const std::optional<LogTime>& time) {
    if (!time) return;
    const LogTime given = cancelled_at_.value_or(*time);
    for (; timed_errors_ < messages_.errors.size(); ++timed_errors_) messages_.errors[timed_errors_].time = given;
    for (; timed_slurm_messages_ < messages_.slurm.size(); ++timed_slurm_messages_) {
        std::optional<LogTime>& own = messages_.slurm[timed_slurm_messages_].time;
        if (!own) own = given;
    }
    if (seconds_between(given, *time) <= longest_cancellation_s) return;
    cancelled_at_.reset();
    error_of_rank_.clear();
    waiting_ranks_.clear();
}

void TorchReader::take_slurm(const SlurmMessage& message) {
    // Processes often crash while they end after another failure.
    const bool has_failed = cancelled_at_ || !messages_.watchdog.empty() || !messages_.errors.empty();
    if (message.kind == FailureKind::crash && has_failed) return;
    messages_.slurm.push_back(message);
    take_time(message.time);
    if (message.time) cancelled_at_ = message.time;
}

void TorchReader::take_watchdog(const WatchdogMessage& message, const PrefixedLine& line) {
    take_time(message.time);
    if (message.report.number >= 0 || message.timed_out) {
        if (message.report.rank >= 0) waiting_ranks_.insert(message.report.rank);
        // The same message comes again with no rank when the process aborts.
        if (message.report.rank < 0 && !mentions(line.text, "what():"))
            outputs_[std::string(line.label)].has_unranked_wait = true;
    }
    if (message.report.rank < 0 && mentions(line.text, "what():") && !messages_.watchdog.empty()) return;
    // `[Rank 3]` is the rank in the group in some versions, and the rank in the job in others.
    const int group_rank = message.report.rank < 0 ? message.group_rank : -1;
    const auto [last, is_new] =
        last_message_.try_emplace({std::string(line.label), message.report.rank, group_rank, message.report.number});
    if (!is_new) {
        WatchdogMessage& earlier = messages_.watchdog[last->second];
        const bool is_apart =
            earlier.time && message.time && seconds_between(*earlier.time, *message.time) > longest_message_s;
        if (!is_apart && complete_message(earlier, message)) return;
    }
    last->second = messages_.watchdog.size();
    messages_.watchdog.push_back(message);
}

// `NCCL error in: ...`, a line about the result's code, `Last error:`, and then NCCL's last warning, which may be
// empty.
void TorchReader::take_quote(const PrefixedLine& line, Output& output) {
    const std::string_view text = trim(line.text);
    const bool follows_empty_line = std::exchange(output.was_empty, text.empty());
    if (mentions(text, "NCCL error") ||
        (text.starts_with("nccl") && mentions(text, "Error: ") && !output.nccl_error_rank))
        output.nccl_error_rank = line.rank;
    if (!output.nccl_error_rank) return;
    if (text.ends_with("Last error:")) {
        output.is_double_spaced = follows_empty_line;
        output.before_quote.insert(line.rank);
        return;
    }
    std::string_view quote = mentions(text, "nccl") ? text_after(text, "Last error: ").value_or("") : "";
    if (output.before_quote.contains(line.rank) && !parse_nccl_line(text)) {
        // Some tools put an empty line after every line, and so before `Last error:` too.
        if (text.empty() && output.is_double_spaced) return;
        output.before_quote.erase(line.rank);
        quote = text;
    }
    if (quote.empty() || quote.starts_with('[') || mentions_any(quote, lines_after_quote)) return;
    messages_.quoted_errors.insert(
        {line.rank >= 0 ? line.rank : *output.nccl_error_rank, std::string(quote.substr(0, longest_quote))});
}

void TorchReader::take_traceback(const PrefixedLine& line, Output& output) {
    const std::string_view text = trim(line.text);
    if (text.ends_with("Traceback (most recent call last):")) {
        output.open_tracebacks.insert(line.rank);
    } else if (text.starts_with("During handling of the above") || text.starts_with("The above exception was")) {
        output.chained.insert(line.rank);
    } else if (const auto raised = text_after(text, "watchdog thread terminated with exception: ")) {
        if (!mentions(*raised, "WorkNCCL(")) add_error(*raised, line, output);
    } else if (const auto stuck = text.find("watchdog got stuck"); stuck != std::string_view::npos) {
        add_error("the " + std::string(word_after(text.substr(stuck), "", ".")), line, output);
    } else if (text.starts_with("what():")) {
        if (!mentions(text, "WorkNCCL(")) add_error(trim(text.substr(text.find(':') + 1)), line, output);
    } else if (output.open_tracebacks.contains(line.rank)) {
        if (!ends_traceback(line)) return;
        // The tracebacks of several ranks may be mixed in lines with no rank.
        if (line.rank >= 0) output.open_tracebacks.erase(line.rank);
        if (!mentions_any(text.substr(0, text.find(':')), launcher_errors)) add_error(text, line, output);
    } else if (mentions(text, "NCCL error in: ") || starts_with_exception(line.text)) {
        add_error(text, line, output);
    }
}

// PyTorch gives a traceback its rank only if nothing caught the exception. One with no rank may have been caught, so it
// counts only if torchrun then reports an exit.
void TorchReader::add_error(std::string_view text, const PrefixedLine& line, Output& output) {
    RaisedError error{line.rank, kind_of_exception(text), std::string(text.substr(0, longest_error)),
                      mentions_any(text, errors_of_waiting)};
    error.follows_cancellation = cancelled_at_.has_value();
    const bool is_chained = output.chained.erase(line.rank) > 0;
    if (line.rank < 0) {
        if (output.last_exit) {
            messages_.exits[*output.last_exit].exception = error;
            return;
        }
        output.has_unranked_wait = output.has_unranked_wait || !error.kind;
        output.unranked_errors[line.local_rank] = error;
        if (unranked_texts_.size() < most_unranked_errors && unranked_texts_.insert(error.text).second)
            messages_.errors.push_back(error);
        return;
    }
    // What a rank raises after it has waited in vain follows from that.
    if (waiting_ranks_.contains(line.rank)) error.kind.reset();
    const auto [first, is_new] = error_of_rank_.emplace(line.rank, messages_.errors.size());
    if (is_new) {
        messages_.errors.push_back(error);
    } else if (RaisedError& earlier = messages_.errors[first->second];
               is_chained && earlier.kind == FailureKind::exception) {
        error.time = earlier.time;
        earlier = error;
    }
}

// The format is that of torch/distributed/elastic/multiprocessing/errors/__init__.py.
void TorchReader::take_summary(const PrefixedLine& line, Output& output) {
    const std::string_view text = line.text;
    if (mentions(text, " closing signal ")) output.stopped_pids.insert(number_after(text, "process ").value_or(-1));
    if (text.ends_with("Failures:")) output.is_at_root_cause = false;
    if (mentions(text, "Root Cause (first observed")) output.is_at_root_cause = true;
    if (output.last_exit && text.ends_with("=====")) {
        // What follows is from a restart, or from another host.
        output.last_exit.reset();
        output.open_tracebacks.erase(-1);
        output.unranked_errors.clear();
    }
    if (!mentions(text, "  : ")) return;
    if (mentions(text, "time      : ")) output.exit = {.time = log_time_in(word_after(text, "time      : "))};
    if (mentions(text, "host      : ")) output.exit.host = word_after(text, "host      : ");
    if (mentions(text, "rank      : ")) {
        output.exit.rank = number_after(text, "rank      : ").value_or(-1);
        output.exit.local_rank = number_after(text, "local_rank: ").value_or(-1);
    }
    const auto code = to_number<int>(word_after(text, "exitcode  : "));
    if (!code || output.exit.rank < 0 || output.exit.rank >= most_logged_ranks) return;

    RankExit exit = std::exchange(output.exit, {});
    exit.exit_code = *code;
    exit.was_stopped =
        !output.is_at_root_cause && output.stopped_pids.contains(number_after(text, "(pid: ").value_or(-2));
    exit.may_have_waited = output.has_unranked_wait;
    auto error = output.unranked_errors.find(exit.local_rank);
    if (error == output.unranked_errors.end() && output.is_at_root_cause) error = output.unranked_errors.find(-1);
    if (error != output.unranked_errors.end()) exit.exception = error->second;
    take_time(exit.time);
    // What this rank says from now on is from a restart.
    error_of_rank_.erase(exit.rank);
    waiting_ranks_.erase(exit.rank);
    output.last_exit = messages_.exits.size();
    messages_.exits.push_back(std::move(exit));
}

}  // namespace rollcall::job_logs
