#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/text.hpp"
#include "job_logs/advice.hpp"
#include "job_logs/report_text.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::size_t most_shown_findings = 4;
constexpr std::size_t longest_shown_command = 500;

/// Culprits about which the same is said. A few culprits each get a line of their own.
struct CulpritGroup {
    const Culprit* first;
    std::vector<int> ranks;
};

std::vector<CulpritGroup> group_culprits(const std::vector<Culprit>& culprits) {
    std::vector<CulpritGroup> groups;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> index_of;
    for (const Culprit& culprit : culprits) {
        const std::string_view lone_host = culprit.rank < 0 ? std::string_view(culprit.host) : "";
        const auto [index, is_new] = index_of.try_emplace({culprit.finding, lone_host}, groups.size());
        if (is_new || culprits.size() <= most_shown_findings) {
            index->second = groups.size();
            groups.push_back({&culprit});
        }
        if (culprit.rank >= 0) groups[index->second].ranks.push_back(culprit.rank);
    }
    return groups;
}

void describe_culprits(const JobReport& report, std::vector<std::string>& lines) {
    const LogEvidence& evidence = report.gathered.evidence;
    const std::vector<CulpritGroup> groups = group_culprits(report.analysis.culprits);
    const auto shown = std::span(groups).first(std::min(groups.size(), most_shown_findings));
    for (const auto& [culprit, ranks] : shown) {
        std::string who = "a rank on " + (culprit->host.empty() ? "a host that no file names" : culprit->host);
        if (!ranks.empty()) who = (ranks.size() > 1 ? "each of " : "") + name_ranks_and_hosts(ranks, evidence);
        lines.push_back(
            fmt::format("Culprit: {} {}{}", who, culprit->finding, culprit->finding.ends_with('.') ? "" : "."));
    }
    if (groups.size() == shown.size()) return;
    std::vector<int> others;
    for (const CulpritGroup& group : std::span(groups).subspan(shown.size()))
        others.insert(others.end(), group.ranks.begin(), group.ranks.end());
    lines.push_back(fmt::format("More culprits: {}--format json lists them all.",
                                others.empty() ? "" : name_ranks_and_hosts(others, evidence) + ". "));
}

/// Empty if the files say nothing about that.
std::string describe_lack_of_culprit(const JobReport& report, const Advice& advice) {
    const HangAnalysis& analysis = report.analysis;
    const JobMessages& messages = report.messages;
    if (analysis.outcome == HangOutcome::no_hang && advice.error.empty()) {
        if (!messages.exits.empty()) return "The culprit is not known. The job failed, but no file shows why.";
        if (!messages.slurm.empty() && messages.errors.empty() && analysis.dumps == 0)
            return "No culprit. Slurm ended the job, and no rank reported a failure before that. If the job hung, "
                   "these files do not show it.";
        if (analysis.dumps > 0 && !analysis.ranks_without_dump.empty())
            return fmt::format("No culprit was found, but there is no dump from {}.",
                               name_ranks(analysis.ranks_without_dump));
    }
    if (analysis.outcome == HangOutcome::no_hang && analysis.dumps == 0) return "";
    if (analysis.outcome == HangOutcome::cannot_tell) return "The culprit is not known. " + analysis.finding;
    return "No culprit. " + (analysis.finding.empty() ? "Nothing shows that a rank is stuck." : analysis.finding);
}

void describe_waiting(const HangAnalysis& analysis, std::vector<std::string>& lines) {
    const std::vector<int>& direct = analysis.waiting_directly;
    const std::vector<int>& indirect = analysis.waiting_indirectly;
    if (direct.empty()) return;
    std::string place = fmt::format("in the {} calls below", analysis.calls.size());
    if (analysis.calls.size() == 1) place = "in " + describe(analysis.calls[0]);
    if (analysis.calls.empty()) place = "directly";
    std::string line = fmt::format("Waiting: {} {}.", name_ranks(direct), place);
    if (!indirect.empty()) {
        line += fmt::format(" {} for other waiting ranks.", indirect.size() == 1
                                                                ? fmt::format("Rank {} waits", indirect[0])
                                                                : fmt::format("Ranks {} wait", fold_ranges(indirect)));
    }
    lines.push_back(line);
}

void describe_causes(const HangAnalysis& analysis, const Advice& advice, std::vector<std::string>& lines) {
    std::vector<CulpritGroup> causes;
    for (const Culprit& culprit : analysis.culprits) {
        auto same = std::ranges::find(causes, culprit.likely_cause, [](const CulpritGroup& each) -> const std::string& {
            return each.first->likely_cause;
        });
        if (same == causes.end() && causes.size() == most_shown_findings) continue;
        if (same == causes.end()) same = causes.insert(same, {&culprit});
        if (culprit.rank >= 0) same->ranks.push_back(culprit.rank);
    }
    for (const auto& [culprit, ranks] : causes) {
        const std::string whose = ranks.empty() ? culprit->host : name_ranks(ranks);
        lines.push_back(
            fmt::format("Likely cause{}: {}", causes.size() > 1 ? " for " + whose : "", culprit->likely_cause));
    }
    if (!advice.likely_cause.empty()) lines.push_back("Likely cause: " + advice.likely_cause);
}

void describe_check(const Advice& advice, bool has_culprits, std::vector<std::string>& lines) {
    const std::string command = check_command_for(advice.hosts);
    if (command.size() > longest_shown_command) {
        lines.push_back(
            fmt::format("To test the {} suspect hosts, use check_command from --format json, or run this in "
                        "the job's allocation:",
                        advice.hosts.size()));
        lines.emplace_back("  rollcall check");
        return;
    }
    if (!command.empty()) {
        lines.push_back(fmt::format("To test the suspect host{}:", advice.hosts.size() == 1 ? "" : "s"));
        lines.push_back("  " + command);
    }
    if (advice.ranks_without_host.empty()) return;
    lines.push_back(
        fmt::format("No file gives the host of {}. Next time, set NCCL_DEBUG=INFO to log it. To test all hosts, "
                    "run this in the job's allocation:",
                    has_culprits ? name_ranks(advice.ranks_without_host) : "some suspects"));
    lines.emplace_back("  rollcall check");
}

}  // namespace

std::vector<std::string> describe_answer(const JobReport& report) {
    const HangAnalysis& analysis = report.analysis;
    const Advice advice = advise(report);
    std::vector<std::string> lines;
    describe_culprits(report, lines);
    const std::string lack = analysis.culprits.empty() ? describe_lack_of_culprit(report, advice) : "";
    if (!lack.empty()) lines.push_back(lack);
    if (!advice.error.empty()) lines.push_back(advice.error);
    if (lines.empty()) return lines;
    describe_waiting(analysis, lines);
    describe_causes(analysis, advice, lines);
    describe_check(advice, !analysis.culprits.empty(), lines);
    return lines;
}

}  // namespace rollcall::job_logs
