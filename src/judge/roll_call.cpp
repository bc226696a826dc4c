#include "judge/roll_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using Processes = std::vector<int>;

constexpr std::size_t max_findings_of_a_kind = 16;

Processes select(const RollCall& roll, const auto& test) {
    Processes chosen;
    for (int process = 0; process < std::ssize(roll.answers); ++process) {
        if (test(roll.answers[process])) chosen.push_back(process);
    }
    return chosen;
}

Processes with_presence(const RollCall& roll, Presence presence) {
    return select(roll, [&](const Answer& answer) { return answer.presence == presence; });
}

std::vector<std::string> hosts_of(const RollCall& roll, const Processes& processes) {
    std::set<std::string> hosts;
    for (const int process : processes) hosts.insert(roll.answers[process].host);
    return {hosts.begin(), hosts.end()};
}

/// Those that were called, on other hosts than the caller's.
Processes on_other_hosts(const RollCall& roll) {
    const std::string& local_hostname = roll.answers[roll.caller].host;
    return select(roll, [&](const Answer& answer) {
        return answer.presence != Presence::not_asked && answer.host != local_hostname;
    });
}

std::ptrdiff_t count_on_other_hosts(const RollCall& roll, Presence presence) {
    return std::ranges::count(on_other_hosts(roll), presence,
                              [&](int process) { return roll.answers[process].presence; });
}

/// Some processes, by their ranks once those are known.
struct ProcessSet {
    ProcessSet(const RollCall& roll, const Processes& processes) : hosts(hosts_of(roll, processes)) {
        for (const Rank& each : roll.ranks) {
            if (std::ranges::binary_search(processes, each.process)) numbers.push_back(each.rank);
        }
        are_ranks = !numbers.empty();
        if (!are_ranks) numbers = processes;
    }

    bool is_one() const { return numbers.size() == 1; }
    std::string_view verb() const { return is_one() ? "is" : "are"; }

    std::string name() const {
        const std::string_view noun = are_ranks ? (is_one() ? "rank" : "ranks") : (is_one() ? "process" : "processes");
        return fmt::format("{} {} on {}", noun, fold_ranges(numbers), name_hosts(hosts));
    }

    Finding finding(Verdict kind, std::string text) const {
        return {kind, are_ranks && is_one() ? numbers[0] : -1, hosts.size() == 1 ? hosts[0] : "", std::move(text)};
    }

    std::vector<std::string> hosts;
    std::vector<int> numbers;
    bool are_ranks;
};

std::string describe(const Position& position) {
    if (position.iteration == 0) return position.phase;
    if (position.is_queued)
        return fmt::format("{}, with {} of {} iterations queued", position.phase, position.iteration,
                           position.iterations);
    return fmt::format("{}, iteration {} of {}", position.phase, position.iteration, position.iterations);
}

const Position& own_position(const RollCall& roll) { return roll.answers[roll.caller].status.position; }

/// A party for each host, so that each finding can carry one; or one for all, when there are too many to read.
std::vector<ProcessSet> by_host(const RollCall& roll, const Processes& processes) {
    std::map<std::string_view, Processes> of_host;
    for (const int process : processes) of_host[roll.answers[process].host].push_back(process);
    if (of_host.size() > max_findings_of_a_kind) return {ProcessSet(roll, processes)};
    std::vector<ProcessSet> per_host;
    per_host.reserve(of_host.size());
    for (const auto& [host, some] : of_host) per_host.emplace_back(roll, some);
    return per_host;
}

std::vector<Finding> judge_unreachable(const RollCall& roll) {
    const Processes unreachable = with_presence(roll, Presence::unreachable);
    const std::string& local_hostname = roll.answers[roll.caller].host;
    const std::string when = describe(own_position(roll));
    if (caller_is_isolated(roll)) {
        const ProcessSet own(roll, select(roll, [&](const Answer& answer) { return answer.host == local_hostname; }));
        return {
            own.finding(Verdict::hung,
                        fmt::format("{} is cut off from every other host, with {}, while {}. Check its network link.",
                                    local_hostname, own.name(), when))};
    }
    const auto others = hosts_of(roll, on_other_hosts(roll));
    if (others.size() == 1 && hosts_of(roll, unreachable) == others) {
        return {
            {Verdict::hung, -1, "",
             fmt::format(
                 "{} cannot be reached from {}, while {}. With only two hosts, whose link is at fault cannot be told.",
                 others[0], local_hostname, when)}};
    }
    std::vector<Finding> findings;
    for (const ProcessSet& affected : by_host(roll, unreachable)) {
        findings.push_back(affected.finding(
            Verdict::hung,
            fmt::format("{} cannot be reached, with {}, while {}. The host is down, or its network link is.",
                        name_hosts(affected.hosts), affected.name(), when)));
    }
    return findings;
}

std::vector<Finding> judge_absent(const RollCall& roll) {
    std::vector<Finding> findings = judge_unreachable(roll);
    const auto add = [&](Presence presence, std::string_view what) {
        for (const ProcessSet& affected : by_host(roll, with_presence(roll, presence))) {
            findings.push_back(
                affected.finding(Verdict::hung, fmt::format("{} {} {}. The others were {}.", affected.name(),
                                                            affected.verb(), what, describe(own_position(roll)))));
        }
    };
    add(Presence::gone, "gone: the process crashed or was killed");
    add(Presence::silent, "silent: the process is stopped or frozen, though its host answers");
    return findings;
}

std::vector<Finding> judge_failures(const RollCall& roll) {
    Processes failed = select(
        roll, [](const Answer& answer) { return !answer.status.failure.empty() && !answer.status.is_peer_failure; });
    if (failed.empty()) failed = select(roll, [](const Answer& answer) { return !answer.status.failure.empty(); });

    std::map<std::string_view, Processes> with_failure;
    for (const int process : failed) with_failure[roll.answers[process].status.failure].push_back(process);
    std::vector<Finding> findings;
    Processes rest;
    for (const auto& [failure, processes] : with_failure) {
        if (findings.size() == max_findings_of_a_kind) {
            rest.insert(rest.end(), processes.begin(), processes.end());
            continue;
        }
        ProcessSet affected(roll, processes);
        const Status& status = roll.answers[processes[0]].status;
        if (processes.size() == 1 && status.failed_rank >= 0) affected.numbers = {status.failed_rank};
        findings.push_back(affected.finding(
            Verdict::error, fmt::format("{}: {} (while {})", affected.name(), failure, describe(status.position))));
    }
    if (rest.empty()) return findings;
    std::ranges::sort(rest);
    const ProcessSet affected(roll, rest);
    findings.push_back(affected.finding(
        Verdict::error, fmt::format("{} failed too, with {}.", affected.name(),
                                    count_of(with_failure.size() - max_findings_of_a_kind, "other message"))));
    return findings;
}

std::vector<Finding> judge_stall(const RollCall& roll) {
    const Processes present = with_presence(roll, Presence::present);
    const auto status = [&](int process) -> const Status& { return roll.answers[process].status; };
    const auto is_overdue = [&](int process) {
        return status(process).allowed_s > 0 && status(process).idle_s >= status(process).allowed_s;
    };
    if (!std::ranges::all_of(present, is_overdue)) return {};

    const auto place = [](const Status& each) { return std::pair(each.position.step, each.position.iteration); };
    const auto ends = std::ranges::minmax(present, {}, [&](int process) { return place(status(process)); });
    const int last = ends.min;
    const int first = ends.max;
    const std::string stalled =
        fmt::format("no progress for {:.0f} s",
                    status(std::ranges::min(present, {}, [&](int process) { return status(process).idle_s; })).idle_s);
    const std::string where = describe(status(last).position);
    if (present.size() < roll.answers.size()) {
        return {{Verdict::hung, -1, "",
                 fmt::format("{} while {}, as seen from {}. There is no side channel to the others, so who is at fault "
                             "cannot be told.",
                             stalled, where, ProcessSet(roll, present).name())}};
    }
    if (place(status(last)) == place(status(first))) {
        const ProcessSet all(roll, present);
        if (all.is_one())
            return {all.finding(Verdict::hung, fmt::format("{} made {} while {}.", all.name(), stalled, where))};
        return {{Verdict::hung, -1, "",
                 fmt::format("{}: all ranks answer, and all are inside the same call, while {}. Which is at fault "
                             "cannot be told from here.",
                             stalled, where)}};
    }
    const Processes behind =
        select(roll, [&](const Answer& answer) { return place(answer.status) == place(status(last)); });
    const ProcessSet affected(roll, behind);
    const std::string text =
        fmt::format("{} {} behind, with {}: still {}, when others have reached {}.", affected.name(), affected.verb(),
                    stalled, where, describe(status(first).position));
    if (behind.size() == 1) return {affected.finding(Verdict::hung, text)};
    return {{Verdict::hung, -1, "", text + " Some of them may only be waiting for another."}};
}

}  // namespace

Finding judge_missing(const std::vector<int>& processes, const std::map<std::string, int>& arrivals,
                      const std::vector<std::string>& hosts, double waited_s) {
    // A launcher may know a host by another name than its own, and then no host can be told.
    std::set<std::string> empty(hosts.begin(), hosts.end());
    const bool names_match = std::ranges::all_of(arrivals, [&](const auto& arrival) {
        return empty.erase(arrival.first) + empty.erase(arrival.first.substr(0, arrival.first.find('.'))) > 0;
    });
    if (!names_match) empty.clear();
    return {Verdict::hung, -1, empty.size() == 1 ? *empty.begin() : "",
            fmt::format(
                "{} {} did not arrive within {:g} s.{} Check that the launcher started them and that they can reach "
                "process 0, or raise --start-timeout.",
                processes.size() == 1 ? "process" : "processes", fold_ranges(processes), waited_s,
                empty.empty() ? "" : fmt::format(" None came from {}.", name_hosts({empty.begin(), empty.end()})))};
}

bool caller_is_isolated(const RollCall& roll) {
    const Processes others = on_other_hosts(roll);
    return hosts_of(roll, others).size() > 1 && count_on_other_hosts(roll, Presence::unreachable) == std::ssize(others);
}

bool caller_lost_process_0(const RollCall& roll) {
    return roll.answers[0].presence != Presence::present && count_on_other_hosts(roll, Presence::present) == 0 &&
           hosts_of(roll, on_other_hosts(roll)).size() > 1;
}

std::vector<Finding> judge_unreported_data(const RollCall& roll) {
    const Processes detectors =
        select(roll, [](const Answer& answer) { return !answer.status.ranks_with_wrong_data.empty(); });
    if (detectors.empty()) return {};
    std::vector<int> ranks;
    for (const int process : detectors)
        std::ranges::copy(roll.answers[process].status.ranks_with_wrong_data, std::back_inserter(ranks));
    return {
        {Verdict::corrupt, -1, "",
         fmt::format("{} {} on {} found wrong data, but the job ended before it could be examined.",
                     ranks.size() == 1 ? "rank" : "ranks", fold_ranges(ranks), name_hosts(hosts_of(roll, detectors)))}};
}

int ending_signal(const RollCall& roll) {
    const Processes signalled = select(roll, [](const Answer& answer) { return answer.status.signal != 0; });
    return signalled.empty() ? 0 : roll.answers[signalled[0]].status.signal;
}

std::vector<Finding> judge_roll_call(const RollCall& roll) {
    std::vector<Finding> findings = judge_absent(roll);
    if (findings.empty()) findings = judge_failures(roll);
    if (const int signal = ending_signal(roll); signal != 0 && findings.empty()) {
        return {{Verdict::incomplete, -1, "",
                 fmt::format("the job was ended by signal {} while {}.", signal, describe(own_position(roll)))}};
    }
    return findings.empty() ? judge_stall(roll) : findings;
}

std::vector<Finding> judge_coordinated_roll_call(const RollCall& roll) {
    const bool is_isolated =
        count_on_other_hosts(roll, Presence::unreachable) > 0 && count_on_other_hosts(roll, Presence::present) == 0;
    if (is_isolated || ending_signal(roll) != 0 || roll.answers[0].presence != Presence::present)
        return judge_roll_call(roll);
    const std::vector<Finding> failures = judge_failures(roll);
    return failures.empty() ? judge_stall({0, {roll.answers[0]}, roll.ranks}) : failures;
}

}  // namespace rollcall
