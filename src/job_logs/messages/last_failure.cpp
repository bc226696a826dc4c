#include "job_logs/messages/last_failure.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <vector>

namespace rollcall::job_logs {
namespace {

/// PyTorch's longest default, which is Gloo's and the store's.
constexpr std::int64_t longest_default_timeout_s = 1800;
/// From a rank's timeout until its exit, which includes writing its dump.
constexpr std::int64_t longest_abort_s = 900;

void remove_results_of(const LogTime& cancellation, JobMessages& messages) {
    const auto follows = [&](const std::optional<LogTime>& time, std::int64_t least_s) {
        if (!time) return false;
        const std::int64_t delay_s = seconds_between(cancellation, *time);
        return delay_s >= least_s && delay_s <= longest_cancellation_s;
    };
    std::erase_if(messages.errors,
                  [&](const RaisedError& error) { return error.follows_cancellation && follows(error.time, 0); });
    std::erase_if(messages.watchdog,
                  [&](const WatchdogMessage& message) { return !message.timed_out && follows(message.time, 0); });
    // An exit in the same second may be why srun cancelled the step.
    std::erase_if(messages.exits, [&](const RankExit& exit) { return follows(exit.time, 1); });
}

struct FailureEvent {
    LogTime time;
    int rank = -1;
    bool is_exit = false;
    bool is_timeout = false;
};

std::vector<FailureEvent> failure_events(const JobMessages& messages) {
    std::vector<FailureEvent> events;
    for (const WatchdogMessage& message : messages.watchdog)
        if (message.time) events.push_back({*message.time, message.report.rank, false, message.timed_out});
    for (const RankExit& exit : messages.exits)
        if (exit.time && exit.exit_code != -SIGTERM) events.push_back({*exit.time, exit.rank, true});
    for (const RaisedError& error : messages.errors)
        if (error.time && error.kind && error.rank >= 0) events.push_back({*error.time});
    for (const SlurmMessage& message : messages.slurm)
        if (message.time && message.kind) events.push_back({*message.time});
    if (events.empty()) return events;
    const LogTime origin = events.front().time;
    std::ranges::stable_sort(events, {},
                             [&](const FailureEvent& event) { return seconds_between(origin, event.time); });
    return events;
}

/// Two events are of different runs if no timeout is as long as the pause between them, if Slurm ended the job between
/// them, or if a rank that has ended fails again. In the last case, the restart is taken to be in the longest pause
/// between the two.
std::size_t start_of_last_failure(const std::vector<FailureEvent>& events, const std::set<LogTime>& cancellations,
                                  std::int64_t timeout_s) {
    const auto between = [&](std::size_t from, std::size_t to) {
        return seconds_between(events[from].time, events[to].time);
    };
    std::size_t start = 0;
    std::map<int, std::size_t> end_of_rank;
    for (std::size_t i = 0; i < events.size(); ++i) {
        const FailureEvent& event = events[i];
        const auto divides = [&](const LogTime& cancellation) {
            return seconds_between(cancellation, events[i - 1].time) <= longest_cancellation_s &&
                   seconds_between(cancellation, event.time) > longest_cancellation_s;
        };
        if (i > 0 && (between(i - 1, i) > timeout_s + longest_abort_s || std::ranges::any_of(cancellations, divides)))
            start = i;
        if (event.rank < 0) continue;
        const auto end = end_of_rank.find(event.rank);
        const auto has_ended = [&] { return end != end_of_rank.end() && end->second >= start; };
        if (has_ended()) {
            // torchrun may take an exit's time from the rank's exception, after which its watchdog still runs.
            const bool exits_twice = events[end->second].is_exit && event.is_exit && between(end->second, i) > 0;
            if (exits_twice || (!event.is_exit && between(end->second, i) > longest_abort_s)) {
                start = end->second + 1;
                for (std::size_t next = start; next <= i; ++next)
                    if (between(next - 1, next) >= between(start - 1, start)) start = next;
            }
        }
        if (event.is_exit || (event.is_timeout && !has_ended())) end_of_rank[event.rank] = i;
    }
    return start;
}

}  // namespace

std::optional<LogTime> keep_last_failure(JobMessages& messages) {
    std::set<LogTime> cancellations;
    for (const SlurmMessage& message : messages.slurm)
        if (!message.kind && message.time) cancellations.insert(*message.time);
    for (const LogTime& time : cancellations) remove_results_of(time, messages);

    std::int64_t timeout_s = longest_default_timeout_s;
    for (const WatchdogMessage& message : messages.watchdog) timeout_s = std::max(timeout_s, message.timeout_ms / 1000);
    const std::vector<FailureEvent> events = failure_events(messages);
    const std::size_t start = start_of_last_failure(events, cancellations, timeout_s);
    if (start == 0) return std::nullopt;

    // What only follows a failure, such as SIGTERM, is no event, so the runs are divided halfway through the pause.
    const LogTime first = events[start].time;
    const std::int64_t half_pause_s = seconds_between(events[start - 1].time, first) / 2;
    const auto is_earlier = [&](const auto& message) {
        return message.time && seconds_between(*message.time, first) > half_pause_s;
    };
    std::erase_if(messages.watchdog, is_earlier);
    std::erase_if(messages.errors, is_earlier);
    std::erase_if(messages.exits, is_earlier);
    std::erase_if(messages.slurm, is_earlier);
    // These have no time, but a rank quotes NCCL only in an error of its own.
    std::set<int> failed;
    for (const WatchdogMessage& message : messages.watchdog)
        if (!message.timed_out) failed.insert(message.report.rank);
    for (const RaisedError& error : messages.errors) failed.insert(error.rank);
    std::erase_if(messages.quoted_errors, [&](const QuotedError& error) { return !failed.contains(error.rank); });
    return first;
}

}  // namespace rollcall::job_logs
