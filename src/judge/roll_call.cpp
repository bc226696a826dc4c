#include "judge/roll_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "judge/failed_connections.hpp"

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

/// The processes that were asked, on hosts other than the caller's.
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

/// Some processes, named by their ranks once the ranks are assigned.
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

    Finding finding(Verdict kind, std::string text, Diagnosis diagnosis) const {
        return {.kind = kind,
                .rank = are_ranks && is_one() ? numbers[0] : -1,
                .host = hosts.size() == 1 ? hosts[0] : "",
                .text = std::move(text),
                .diagnosis = std::move(diagnosis)};
    }

    std::vector<std::string> hosts;
    std::vector<int> numbers;
    bool are_ranks;
};

std::string describe(const Position& position) {
    if (position.iteration == 0 || position.is_in_named_call()) return position.phase;
    if (position.is_queued)
        return fmt::format("{}, with {} of {} iterations queued", position.phase, position.iteration,
                           position.iterations);
    return fmt::format("{}, iteration {} of {}", position.phase, position.iteration, position.iterations);
}

Finding unattributed(Verdict kind, std::string text, Diagnosis diagnosis) {
    return {.kind = kind, .text = std::move(text), .diagnosis = std::move(diagnosis)};
}

/// `is_on_one_host` says that the stalled ranks wait for no other host.
Diagnosis diagnose_stall(const Position& position, bool is_on_one_host) {
    if (position.stage == Position::starting) return unknown_cause("start-up did not finish", "allow more time");
    if (position.stage == Position::ending)
        return unknown_cause("stalled while " + position.phase, "run the test again");
    return is_on_one_host ? part_fault("a call hangs", "look in dmesg, and restart the host")
                          : unknown_cause("a call hangs, not traced to one host", "run fabric_test");
}

const Position& own_position(const RollCall& roll) { return roll.answers[roll.caller].status.position; }

/// `state` follows "is" or "are". There is one finding for each host, so that it can carry the host's name, unless
/// there are too many hosts.
std::vector<Finding> absence_findings(const RollCall& roll, Presence presence, std::string_view state,
                                      const Diagnosis& diagnosis) {
    const Processes absent = with_presence(roll, presence);
    std::map<std::string_view, Processes> on_host;
    for (const int process : absent) on_host[roll.answers[process].host].push_back(process);
    if (on_host.size() > max_findings_of_a_kind) on_host = {{"", absent}};

    std::vector<Finding> findings;
    for (const auto& [host, processes] : on_host) {
        const ProcessSet affected(roll, processes);
        // Without rank numbers, the findings of several whole hosts differ only in the host, and can be folded.
        const bool omits_numbers = on_host.size() > 1 && !(affected.are_ranks && affected.is_one()) &&
                                   std::ranges::count(roll.answers, host, &Answer::host) == std::ssize(processes);
        const std::string subject = omits_numbers ? fmt::format("every process on {} is", host)
                                                  : fmt::format("{} {}", affected.name(), affected.verb());
        findings.push_back(affected.finding(
            Verdict::hung, fmt::format("{} {} The job was {}.", subject, state, describe(own_position(roll))),
            diagnosis));
    }
    return findings;
}

std::vector<Finding> judge_unreachable(const RollCall& roll) {
    const std::string& own_host = roll.answers[roll.caller].host;
    const std::string phase = describe(own_position(roll));
    const Diagnosis lost_host = part_fault("unreachable during the test", "check the host and its network link");
    if (caller_is_isolated(roll)) {
        const ProcessSet own(roll, select(roll, [&](const Answer& answer) { return answer.host == own_host; }));
        return {own.finding(
            Verdict::hung,
            fmt::format("{} {} cut off from every other host. Check the network link of this host. The job was {}.",
                        own.name(), own.verb(), phase),
            lost_host)};
    }
    const auto others = hosts_of(roll, on_other_hosts(roll));
    if (others.size() == 1 && hosts_of(roll, with_presence(roll, Presence::unreachable)) == others) {
        return {unattributed(
            Verdict::hung,
            fmt::format("{} cannot be reached from {}. Check the network links of both hosts: with only two "
                        "hosts, this run cannot tell which is at fault. The job was {}.",
                        others[0], own_host, phase),
            unknown_cause("two hosts cannot reach each other", "check both network links"))};
    }
    const bool is_one_host = hosts_of(roll, with_presence(roll, Presence::unreachable)).size() == 1;
    return absence_findings(
        roll, Presence::unreachable, "unreachable. Check that the host is up, and check its network link.",
        is_one_host ? lost_host : unknown_cause("unreachable, with other hosts", "check the switch that they share"));
}

std::vector<Finding> judge_absent(const RollCall& roll) {
    std::vector<Finding> findings = judge_unreachable(roll);
    const auto add = [&](Presence presence, std::string_view state, const char* symptom) {
        // A user, Slurm or a lack of memory can also end or stop a process.
        std::ranges::move(absence_findings(roll, presence, state, unknown_cause(symptom, "look in dmesg")),
                          std::back_inserter(findings));
    };
    add(Presence::gone,
        "gone: the process crashed or was killed. Look for the cause in the job's error output and in dmesg.",
        "a process crashed or was killed");
    add(Presence::silent,
        "not responding: the process is stopped or frozen, but its host is up. Check the process with ps, and look in "
        "dmesg.",
        "a process stopped responding");
    return findings;
}

std::string as_sentence(std::string_view text) { return fmt::format("{}{}", text, text.ends_with('.') ? "" : "."); }

/// The finding has no rank and no host, so that nothing is drained or skipped because of it.
std::vector<Finding> judge_connections(const RollCall& roll) {
    const auto [reporter, text] = describe_failed_connections(roll);
    if (reporter < 0) return {};
    const Status& status = roll.answers[reporter].status;
    ProcessSet source(roll, {reporter});
    if (status.failed_rank >= 0) source.numbers = {status.failed_rank};
    return {unattributed(Verdict::error,
                         fmt::format("{} This happened while {}, and was reported by {}: {}", text,
                                     describe(status.position), source.name(), as_sentence(status.failure)),
                         unknown_cause("a connection between ranks failed", "run fabric_test"))};
}

std::vector<Finding> judge_failures(const RollCall& roll) {
    const Processes failed = select(
        roll, [](const Answer& answer) { return !answer.status.failure.empty() && !answer.status.is_peer_failure; });
    if (failed.empty()) return judge_connections(roll);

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
        const bool software_works =
            failed.size() == 1 && (roll.answers.size() > 1 || status.position.stage == Position::testing);
        findings.push_back(affected.finding(Verdict::error,
                                            fmt::format("{}: {} This happened while {}.", affected.name(),
                                                        as_sentence(failure), describe(status.position)),
                                            diagnose_failure(failure, software_works)));
    }
    if (rest.empty()) return findings;
    std::ranges::sort(rest);
    const ProcessSet affected(roll, rest);
    findings.push_back(affected.finding(
        Verdict::error,
        fmt::format("{} failed too, with {}. Fix the errors above, and run the test again.", affected.name(),
                    count_of(with_failure.size() - max_findings_of_a_kind, "other message")),
        unknown_cause("a call failed", "fix the other errors first")));
    return findings;
}

std::vector<Finding> judge_stalled_ranks(const RollCall& roll) {
    std::vector<Finding> alone;
    std::vector<Finding> beside_collective;
    for (const Answer& answer : roll.answers) {
        for (const Stall& stall : answer.status.stalls)
            (stall.is_beside_collective ? beside_collective : alone).push_back(stall.finding);
    }
    return alone.empty() && beside_collective.size() == 1 ? beside_collective : alone;
}

std::vector<Finding> judge_stall(const RollCall& roll) {
    const Processes present = with_presence(roll, Presence::present);
    const auto status = [&](int process) -> const Status& { return roll.answers[process].status; };
    if (!std::ranges::all_of(present, &Status::is_overdue, status)) return {};
    if (std::vector<Finding> stalled = judge_stalled_ranks(roll); !stalled.empty()) {
        // During start-up, the GPUs may all be loading their kernels.
        if (own_position(roll).stage == Position::starting && stalled.size() == roll.ranks.size()) {
            for (Finding& finding : stalled) finding.diagnosis = diagnose_stall(own_position(roll), false);
        }
        return stalled;
    }

    const auto step_of = [](const Status& each) { return std::pair(each.position.step, each.position.iteration); };
    const auto ends = std::ranges::minmax(present, {}, [&](int process) { return step_of(status(process)); });
    const Status& slowest = status(ends.min);
    const Status& furthest = status(ends.max);
    const double idle_s =
        status(std::ranges::min(present, {}, [&](int process) { return status(process).idle_s; })).idle_s;
    const std::string stall = fmt::format("no progress for {:.0f} s while {}", idle_s, describe(slowest.position));
    if (present.size() < roll.answers.size()) {
        return {unattributed(
            Verdict::hung,
            fmt::format("the job made {}. There is no side channel, so this run cannot tell which rank is at fault. "
                        "Allow TCP connections between the hosts, and run the test again. This was reported by {}.",
                        stall, ProcessSet(roll, present).name()),
            diagnose_stall(slowest.position, false))};
    }
    if (step_of(slowest) == step_of(furthest)) {
        const ProcessSet all(roll, present);
        if (all.is_one()) {
            return {all.finding(
                Verdict::hung,
                fmt::format("{} made {}. Look in dmesg on that host. If the step is only slow, raise --timeout.",
                            all.name(), stall),
                diagnose_stall(slowest.position, true))};
        }
        return {unattributed(
            Verdict::hung,
            fmt::format(
                "the job made {}. All ranks answer and are inside the same call, so this run cannot tell which is at "
                "fault. {} If the step is only slow, raise --timeout.",
                stall,
                all.hosts.size() == 1
                    ? fmt::format("Look in dmesg on {}, and run fabric_test there to find the fault.", all.hosts[0])
                    : "Run fabric_test on the same hosts to find it."),
            diagnose_stall(slowest.position, all.hosts.size() == 1))};
    }
    const Processes behind =
        select(roll, [&](const Answer& answer) { return step_of(answer.status) == step_of(slowest); });
    const ProcessSet affected(roll, behind);
    const bool is_traced = behind.size() == 1 && !slowest.position.is_in_named_call();
    std::string_view advice =
        "Some of them may only be waiting for another, so run fabric_test on their hosts to find the fault.";
    if (behind.size() == 1) {
        advice = is_traced
                     ? "Check the process with ps, and look in dmesg on its host."
                     : "The fault may be on any rank of that call or on a link, so run fabric_test on their hosts.";
    }
    const std::string text =
        fmt::format("{} {} behind the other ranks, and made {}. {} The furthest rank is already {}.", affected.name(),
                    affected.verb(), stall, advice, describe(furthest.position));
    if (is_traced) return {affected.finding(Verdict::hung, text, diagnose_stall(slowest.position, true))};
    return {unattributed(Verdict::hung, text, diagnose_stall(slowest.position, hosts_of(roll, present).size() == 1))};
}

}  // namespace

Finding judge_missing(const std::vector<int>& processes, const std::map<std::string, int>& arrivals,
                      const std::vector<std::string>& hosts, double waited_s) {
    // The launcher's name for a host may differ from its host name. Then the missing hosts are unknown.
    std::set<std::string> absent_hosts(hosts.begin(), hosts.end());
    const bool names_match = std::ranges::all_of(arrivals, [&](const auto& arrival) {
        return absent_hosts.erase(arrival.first) +
                   absent_hosts.erase(arrival.first.substr(0, arrival.first.find('.'))) >
               0;
    });
    if (!names_match) absent_hosts.clear();
    std::string text = fmt::format(
        "{} {} did not arrive within {:g} s. Check that the launcher started every process and that each can reach "
        "process 0, or raise --start-timeout.",
        processes.size() == 1 ? "process" : "processes", fold_ranges(processes), waited_s);
    if (!absent_hosts.empty())
        text += fmt::format(" No process came from {}.", name_hosts({absent_hosts.begin(), absent_hosts.end()}));
    return {.kind = Verdict::hung,
            .host = absent_hosts.size() == 1 ? *absent_hosts.begin() : "",
            .text = text,
            .diagnosis = unknown_cause("a process did not start", "check the launcher's output")};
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
    return {unattributed(
        Verdict::corrupt,
        fmt::format("{} {} on {} found wrong data, but the job ended before the data could be examined. Fix what "
                    "ended the job, and run the test again to find the source.",
                    ranks.size() == 1 ? "rank" : "ranks", fold_ranges(ranks), name_hosts(hosts_of(roll, detectors))),
        unknown_cause("wrong data", "run the test again"))};
}

int ending_signal(const RollCall& roll) {
    const Processes signalled = select(roll, [](const Answer& answer) { return answer.status.signal != 0; });
    return signalled.empty() ? 0 : roll.answers[signalled[0]].status.signal;
}

std::vector<Finding> judge_roll_call(const RollCall& roll) {
    std::vector<Finding> findings = judge_absent(roll);
    if (findings.empty()) findings = judge_failures(roll);
    if (const int signal = ending_signal(roll); signal != 0 && findings.empty()) {
        return {unattributed(
            Verdict::incomplete,
            fmt::format("the job was ended by signal {} while {}. If nobody cancelled it, check its time limit. "
                        "Run it again to test the rest.",
                        signal, describe(own_position(roll))),
            unknown_cause("the test was interrupted", "run it again"))};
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
