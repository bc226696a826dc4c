#include "job_logs/messages/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <tuple>

#include "core/gpu_error_catalog.hpp"
#include "core/gpu_events.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::int64_t minute_s = 60;
constexpr std::int64_t hour_s = 3600;
/// The job and the kernel may write their times in different zones.
constexpr std::int64_t widest_zone_s = 14 * hour_s;

void keep_earliest(std::optional<LogTime>& earliest, const std::optional<LogTime>& time) {
    if (time && (!earliest || seconds_between(*earliest, *time) < 0)) earliest = time;
}

/// What an exit says about its own rank.
std::optional<RankFailure> failure_of_exit(const RankExit& exit) {
    const auto ended_by = [&](FailureKind kind, std::string_view signal) {
        return RankFailure{exit.rank, "", kind, fmt::format("torchrun saw it end with {}", signal)};
    };
    if (exit.was_stopped) return std::nullopt;
    switch (-exit.exit_code) {
        case SIGKILL: return ended_by(FailureKind::killed, "SIGKILL");
        case SIGSEGV: return ended_by(FailureKind::crash, "SIGSEGV");
        case SIGBUS: return ended_by(FailureKind::crash, "SIGBUS");
        case SIGFPE: return ended_by(FailureKind::crash, "SIGFPE");
        case SIGILL: return ended_by(FailureKind::crash, "SIGILL");
        default: break;
    }
    if (exit.may_have_waited || !exit.exception || !exit.exception->kind) return std::nullopt;
    if (exit.exit_code <= 0 && exit.exit_code != -SIGABRT) return std::nullopt;
    return RankFailure{exit.rank, "", *exit.exception->kind, exit.exception->text};
}

// Each rank gets at most one failure, and its own words come first.
std::vector<RankFailure> failures_of_ranks(const JobMessages& messages) {
    std::map<int, RankFailure> failures;
    std::set<int> waiting;
    std::optional<LogTime> first_timeout;
    for (const RaisedError& error : messages.errors) {
        if (error.rank < 0) continue;
        if (error.kind) failures.try_emplace(error.rank, RankFailure{error.rank, "", *error.kind, error.text});
        if (!error.kind) waiting.insert(error.rank);
    }
    for (const QuotedError& error : messages.quoted_errors) {
        const NcclCause* const cause = cause_of(error.text);
        if (error.rank >= 0 && role_of(cause) == CauseRole::cause && cause->site == FaultSite::writer)
            failures.try_emplace(
                error.rank, RankFailure{error.rank, "", FailureKind::exception, error.text, as_advice(cause->advice)});
    }
    for (const WatchdogMessage& message : messages.watchdog) {
        if (message.report.number >= 0) waiting.insert(message.report.rank);
        if (message.timed_out) keep_earliest(first_timeout, message.time);
    }
    // A hung job's ranks are killed, or crash while they end, after the first timeout.
    for (const RankExit& exit : messages.exits) {
        const bool is_late = first_timeout && (!exit.time || seconds_between(*first_timeout, *exit.time) >= 0);
        const auto failure = is_late || waiting.contains(exit.rank) ? std::nullopt : failure_of_exit(exit);
        if (failure) failures.try_emplace(exit.rank, *failure);
    }
    std::vector<RankFailure> list;
    list.reserve(failures.size());
    for (auto& [rank, failure] : failures) list.push_back(std::move(failure));
    return list;
}

void add_ras(const std::vector<RasReport>& reports, const RankPlaces& places, LogEvidence& evidence) {
    if (reports.empty()) return;
    const RasReport& last = reports.back();
    std::set<int> failed;
    for (const RankFailure& failure : evidence.failures) failed.insert(failure.rank);
    for (const auto& [process, is_dead] : last.is_dead) {
        const int rank = places.rank_of(process);
        if (rank >= 0 && !failed.insert(rank).second) continue;
        evidence.failures.push_back(
            {rank, rank >= 0 ? places.host_of(rank) : places.spelling_of(process.address), FailureKind::lost,
             fmt::format("NCCL's RAS {} process {}", is_dead ? "has given up on" : "got no answer from", process.pid)});
    }
    // In a running job the counts differ for a moment, and rise from one query to the next.
    std::map<std::pair<std::string, std::string>, const RasMismatch*> earlier;
    if (reports.size() > 1) {
        for (const RasMismatch& before : reports[reports.size() - 2].mismatches)
            earlier[{before.communicator, before.call}] = &before;
    }
    for (const RasMismatch& mismatch : last.mismatches) {
        const auto before = earlier.find({mismatch.communicator, mismatch.call});
        if (before != earlier.end() && before->second->most_launched != mismatch.most_launched) continue;
        LaunchCounts counts{mismatch.communicator,
                            mismatch.call,
                            mismatch.size,
                            mismatch.most_launched,
                            mismatch.ranks_with_most,
                            before != earlier.end() && *before->second == mismatch};
        for (const RasMember& member : mismatch.members) {
            const int rank = places.rank_of(member.process);
            counts.members.push_back(
                {rank, rank >= 0 ? places.host_of(rank) : places.spelling_of(member.process.address), member.launched});
        }
        evidence.launch_counts.push_back(std::move(counts));
    }
}

/// The time in which an error of a GPU can have stopped the job.
struct FailurePeriod {
    LogTime time;
    std::int64_t before_s = 0;
    std::int64_t after_s = 0;

    bool holds(const LogTime& event, std::int64_t margin_s = 0) const {
        const std::int64_t offset_s = seconds_between(time, event);
        return offset_s >= -before_s - margin_s && offset_s <= after_s + margin_s;
    }
};

std::optional<FailurePeriod> failure_period(const JobMessages& messages, std::optional<LogTime> last_call_time) {
    constexpr std::int64_t margin_s = 15 * minute_s;
    std::optional<LogTime> first;
    std::int64_t timeout_s = 0;
    for (const WatchdogMessage& message : messages.watchdog) {
        keep_earliest(first, message.time);
        if (message.timed_out) timeout_s = std::max(timeout_s, message.timeout_ms / 1000);
    }
    for (const RankExit& exit : messages.exits) keep_earliest(first, exit.time);
    if (first) return FailurePeriod{*first, timeout_s + margin_s, 2 * minute_s};
    if (last_call_time) return FailurePeriod{*last_call_time, margin_s, margin_s};
    return std::nullopt;
}

/// Only a process that NCCL's log shows to be a rank counts, since hosts kill those of other jobs too.
void add_killed_ranks(const std::set<KernelLine>& lines, const RankPlaces& places,
                      const std::optional<FailurePeriod>& period, std::vector<RankFailure>& failures) {
    for (const KernelLine& line : lines) {
        const std::string host = line.host.empty() ? places.host_in_path(line.file) : places.spelling_of(line.host);
        const int rank = places.rank_of_pid(host, line.pid);
        if (rank < 0 || (period && line.time && !period->holds(*line.time))) continue;
        std::erase_if(failures, [&](const RankFailure& failure) { return failure.rank == rank; });
        failures.insert(
            std::ranges::lower_bound(failures, rank, {}, &RankFailure::rank),
            {rank, host, FailureKind::out_of_memory, fmt::format("the kernel killed its process {}", line.pid)});
    }
}

void add_gpu_errors(const std::set<KernelLine>& lines, const RankPlaces& places,
                    const std::optional<FailurePeriod>& period, GatheredEvidence& gathered) {
    const bool knows_all_hosts = std::ssize(places.hosts()) == places.ranks();
    std::map<std::string, std::string> host_of_file;
    // By whether it is unrelated, host, GPU and code.
    std::map<std::tuple<bool, std::string, std::string, int>, KernelGpuError> errors;
    for (const KernelLine& line : lines) {
        if (line.host.empty() && !host_of_file.contains(line.file))
            host_of_file[line.file] = places.host_in_path(line.file);
        const std::string host = line.host.empty() ? host_of_file[line.file] : places.spelling_of(line.host);
        const bool can_compare = period && line.time;
        const bool is_old = can_compare ? !period->holds(*line.time, widest_zone_s) : line.age_s > 24 * hour_s;
        const bool is_unrelated = is_old || (knows_all_hosts && !host.empty() && !places.has_host(host));
        const int rank_by_pid = places.rank_of_pid(host, line.pid);
        const bool is_near = rank_by_pid >= 0 || (can_compare && period->holds(*line.time));

        const GpuEvent event = event_for_gpu_error(line.code);
        KernelGpuError& error = errors[{is_unrelated, host, line.bus_id, line.code}];
        error.host = host;
        error.bus_id = line.bus_id;
        error.code = line.code;
        error.stops_work = event.cause == GpuEvent::hardware;
        error.is_dated =
            error.is_dated || (is_near && !is_unrelated && (places.has_host(host) || !places.knows_any_host()));
        error.message = fmt::format("{} ({})", name_gpu_error(line.code), event.meaning);
        error.rank = std::max(error.rank, places.rank_of_gpu(host, line.bus_id));
        if (error.rank < 0) error.rank = rank_by_pid;
    }
    for (auto& [key, error] : errors)
        (std::get<0>(key) ? gathered.unrelated_gpu_errors : gathered.evidence.gpu_errors).push_back(std::move(error));
}

}  // namespace

std::string as_advice(std::string_view text) {
    std::string sentence(text);
    const bool starts_with_word = sentence.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == sentence.find(' ');
    if (starts_with_word && !sentence.empty())
        sentence[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(sentence[0])));
    return sentence;
}

GatheredEvidence gather_evidence(const JobMessages& messages, const RankPlaces& places,
                                 std::optional<LogTime> last_call_time) {
    GatheredEvidence gathered{{.ranks = places.ranks(), .hosts = places.hosts()}};
    LogEvidence& evidence = gathered.evidence;
    for (const WatchdogMessage& message : messages.watchdog) evidence.watchdog_reports.push_back(message.report);
    evidence.failures = failures_of_ranks(messages);
    const std::optional<FailurePeriod> period = failure_period(messages, last_call_time);
    add_killed_ranks(messages.killed, places, period, evidence.failures);
    for (RankFailure& failure : evidence.failures) {
        failure.host = places.host_of(failure.rank);
        const NcclCause* const cause = cause_of_exception(failure.message);
        if (failure.advice.empty() && role_of(cause) == CauseRole::cause) failure.advice = as_advice(cause->advice);
    }
    for (const RaisedError& error : messages.errors) {
        const bool has_failed = std::ranges::binary_search(evidence.failures, error.rank, {}, &RankFailure::rank);
        if (error.lost_peers && error.rank >= 0 && !has_failed) evidence.lost_their_peers.push_back(error.rank);
    }
    std::set<std::string> failed_hosts;
    for (const SlurmMessage& message : messages.slurm) {
        const std::string host = places.spelling_of(message.host);
        if (message.kind && failed_hosts.insert(host).second)
            evidence.failures.push_back({-1, host, *message.kind, fmt::format("srun reported '{}'", message.text)});
    }
    if (!messages.has_shared_output) evidence.ranks_with_output = messages.ranks_with_output;
    add_ras(messages.ras, places, evidence);
    add_gpu_errors(messages.kernel, places, period, gathered);
    return gathered;
}

}  // namespace rollcall::job_logs
