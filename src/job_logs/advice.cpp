#include "job_logs/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/hosts/host_spec.hpp"

namespace rollcall::job_logs {
namespace {

bool can_be_checked(const std::string& host) try {
    return checked_host_name(host) != "localhost";
} catch (const UsageError&) {
    return false;
}

/// NCCL's own errors, such as a link that failed, explain a hang better than the calls do.
void explain_by_nccl(const NcclError& error, Advice& advice, std::set<std::string>& hosts) {
    std::set<std::string> writers;
    for (const NcclWriter& writer : error.writers) {
        if (!writer.host.empty()) writers.insert(writer.host);
    }
    advice.error =
        fmt::format("NCCL{} reported: {}", writers.empty() ? "" : " on " + fold_hosts({writers.begin(), writers.end()}),
                    error.text);
    advice.likely_cause = as_advice(error.cause->advice);
    if (writers.empty()) return;
    hosts = writers;
    if (!error.peer.empty()) hosts.insert(error.peer_host.empty() ? error.peer : error.peer_host);
}

void explain_by_exception(const JobReport& report, Advice& advice) {
    for (const RaisedError& error : report.messages.errors) {
        const NcclCause* const cause = cause_of_exception(error.text);
        if (role_of(cause) != CauseRole::cause) continue;
        const std::string who = error.rank < 0 ? "A rank that no file names" : fmt::format("Rank {}", error.rank);
        advice.error = fmt::format("{} raised: {}", who, error.text);
        advice.likely_cause = as_advice(cause->advice);
        return;
    }
}

void explain_by_kernel(const JobReport& report, Advice& advice, std::set<std::string>& hosts) {
    for (const KernelGpuError& error : report.gathered.evidence.gpu_errors) {
        if (!error.stops_work) continue;
        hosts.insert(error.host);
        if (!advice.error.empty()) continue;
        advice.error = describe(error) + (error.is_dated ? "." : ". No file shows whether a job failed at that time.");
        if (advice.likely_cause.empty()) {
            advice.likely_cause =
                fmt::format("The GPU is faulty. Reset it ({}) or restart the host, unless that was done since.",
                            gpu_vendor.reset_command);
        }
    }
}

void explain_without_culprit(const JobReport& report, Advice& advice, std::set<std::string>& hosts) {
    const JobMessages& messages = report.messages;
    const bool has_failed = report.analysis.outcome != HangOutcome::no_hang || !messages.exits.empty() ||
                            !messages.quoted_errors.empty() || !messages.watchdog.empty();
    const bool shows_job = report.analysis.dumps > 0 || !report.nccl.ranks.empty() || messages.highest_rank >= 0;
    advice.likely_cause = report.analysis.likely_cause;
    if (has_failed && !report.nccl.errors.empty() && role_of(report.nccl.errors[0].cause) == CauseRole::cause) {
        explain_by_nccl(report.nccl.errors[0], advice, hosts);
    } else if (has_failed || report.analysis.dumps == 0) {
        explain_by_exception(report, advice);
    }
    // With nothing of a job to compare them with, the kernel's errors are all that was asked about.
    if (has_failed || !shows_job) explain_by_kernel(report, advice, hosts);
}

}  // namespace

Advice advise(const JobReport& report) {
    const HangAnalysis& analysis = report.analysis;
    Advice advice;
    std::set<std::string> hosts(analysis.suspect_hosts.begin(), analysis.suspect_hosts.end());
    if (analysis.culprits.empty()) explain_without_culprit(report, advice, hosts);
    std::ranges::copy_if(hosts, std::back_inserter(advice.hosts), can_be_checked);
    const std::map<int, std::string>& host_of = report.gathered.evidence.hosts;
    std::ranges::copy_if(analysis.suspects, std::back_inserter(advice.ranks_without_host),
                         [&](int rank) { return !host_of.contains(rank) || !can_be_checked(host_of.at(rank)); });
    return advice;
}

std::string check_command_for(const std::vector<std::string>& hosts) {
    if (hosts.empty()) return "";
    // Slurm's brackets cannot hold an IPv6 address.
    const bool can_fold = std::ranges::none_of(hosts, [](const std::string& host) { return mentions(host, ":"); });
    return shell_line(
        {"rollcall", "check", "--hosts", can_fold ? slurm_host_list(hosts) : fmt::format("{}", fmt::join(hosts, ","))});
}

std::string name_ranks_and_hosts(const std::vector<int>& ranks, const LogEvidence& evidence) {
    std::set<std::string> hosts;
    for (const int rank : ranks) {
        const auto host = evidence.hosts.find(rank);
        hosts.insert(host == evidence.hosts.end() ? "" : host->second);
    }
    return name_ranks(ranks) + (hosts.contains("") ? "" : " on " + fold_hosts({hosts.begin(), hosts.end()}));
}

std::string describe(const KernelGpuError& error) {
    return fmt::format("GPU {} on {}{} reported {}", error.bus_id,
                       error.host.empty() ? "a host that the log does not name" : error.host,
                       error.rank >= 0 ? fmt::format(" (rank {})", error.rank) : "", error.message);
}

}  // namespace rollcall::job_logs
