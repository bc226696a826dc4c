#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "job_logs/advice.hpp"
#include "job_logs/report_text.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::size_t most_lines_of_a_kind = 4;
constexpr std::size_t longest_quoted_text = 200;

std::string shortened(const std::string& text) {
    return fmt::format("{:.{}}{}", text, longest_quoted_text, text.size() > longest_quoted_text ? "..." : "");
}

/// Gathers the ranks that say the same, and keeps the order in which they first do.
class Statements {
public:
    /// `text` follows the names of the ranks. Of the statements with one `key`, the first is shown.
    void add(int rank, const std::string& text, const std::string& key) {
        const auto [index, is_new] = index_of_.try_emplace(key, statements_.size());
        if (is_new) statements_.push_back({text});
        statements_[index->second].ranks.insert(rank);
    }
    void add(int rank, const std::string& text) { add(rank, text, text); }

    std::vector<std::string> lines(const LogEvidence& evidence) const {
        std::vector<std::string> lines;
        for (const auto& [text, ranks] : statements_) {
            const std::vector<int> known(ranks.lower_bound(0), ranks.end());
            lines.push_back((known.empty() ? "a rank that is not named" : name_ranks_and_hosts(known, evidence)) +
                            text);
        }
        return lines;
    }

private:
    struct Statement {
        std::string text;
        std::set<int> ranks;
    };
    std::vector<Statement> statements_;
    std::map<std::string, std::size_t> index_of_;
};

std::string without_digits(std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
    return text;
}

void add_section(std::string_view title, const std::vector<std::string>& items, std::vector<std::string>& lines) {
    const std::size_t shown = std::min(items.size(), most_lines_of_a_kind);
    for (std::size_t i = 0; i < shown; ++i) lines.push_back(fmt::format("{:16}{}", i == 0 ? title : "", items[i]));
    if (items.size() > shown) lines.push_back(fmt::format("{:16}and {} more", "", items.size() - shown));
}

std::vector<std::string> own_failures(const LogEvidence& evidence) {
    Statements statements;
    std::vector<std::string> of_hosts;
    for (const RankFailure& failure : evidence.failures) {
        if (failure.rank >= 0)
            statements.add(failure.rank, ": " + shortened(failure.message), without_digits(failure.message));
        if (failure.rank < 0) of_hosts.push_back(fmt::format("a rank on {}: {}", failure.host, failure.message));
    }
    std::vector<std::string> lines = statements.lines(evidence);
    lines.insert(lines.end(), of_hosts.begin(), of_hosts.end());
    return lines;
}

std::vector<std::string> gpu_errors(const std::vector<KernelGpuError>& errors, bool stops_work, std::string_view note) {
    std::vector<std::string> lines;
    for (const KernelGpuError& error : errors) {
        if (error.stops_work != stops_work) continue;
        const bool may_be_old = stops_work && !error.is_dated && note.empty();
        lines.push_back(describe(error) + std::string(may_be_old ? ", perhaps at another time" : note));
    }
    return lines;
}

std::vector<std::string> dump_counts(const JobReport& report) {
    const HangAnalysis& analysis = report.analysis;
    const std::vector<int>& unreadable = report.gathered.evidence.unreadable_dumps;
    if (analysis.dumps == 0 && unreadable.empty()) return {};
    std::string line = fmt::format("read for {} of {}", analysis.dumps, count_of(analysis.ranks, "rank"));
    std::vector<int> missing;
    std::ranges::set_difference(analysis.ranks_without_dump, unreadable, std::back_inserter(missing));
    if (!missing.empty()) line += "; none from " + name_ranks(missing);
    if (!unreadable.empty()) line += "; unreadable for " + name_ranks(unreadable);
    return {line};
}

/// The first lines already name a single one.
std::vector<std::string> awaited_calls(const HangAnalysis& analysis) {
    std::vector<std::string> lines;
    if (analysis.calls.size() == 1) return lines;
    for (const GroupCall& call : analysis.calls) lines.push_back(describe(call));
    return lines;
}

std::vector<std::string> launch_counts(const LogEvidence& evidence) {
    std::vector<std::string> lines;
    for (const LaunchCounts& counts : evidence.launch_counts) {
        std::vector<int> behind;
        for (const LaunchCounts::Member& member : counts.members) {
            if (member.launched < counts.most_launched && member.rank >= 0) behind.push_back(member.rank);
        }
        lines.push_back(fmt::format("in communicator {}, {} launched {} {} calls, and {} fewer", counts.communicator,
                                    count_of(counts.ranks_with_most, "rank"), counts.most_launched,
                                    counts.call.empty() ? "collective" : counts.call,
                                    behind.empty() ? "the others" : name_ranks_and_hosts(behind, evidence)));
    }
    return lines;
}

std::vector<std::string> failed_calls(const JobReport& report) {
    Statements statements;
    for (const WatchdogMessage& message : report.messages.watchdog) {
        const WatchdogReport& call = message.report;
        if (call.number < 0 && call.call.empty()) continue;
        std::string text = fmt::format(" {} {}", message.timed_out ? "timed out in" : "got an error in",
                                       call.call.empty() ? "call" : call.call);
        if (call.number >= 0) text += fmt::format(" #{}", call.number);
        const bool is_described = !call.description.empty() && call.description != "undefined";
        if (is_described || !call.group.empty()) text += " of group " + (is_described ? call.description : call.group);
        if (message.timed_out && message.timeout_ms > 0) text += fmt::format(", after {} s", message.timeout_ms / 1000);
        statements.add(call.rank, text);
    }
    return statements.lines(report.gathered.evidence);
}

std::vector<std::string> exits(const JobReport& report) {
    Statements statements;
    for (const RankExit& exit : report.messages.exits) {
        statements.add(exit.rank, exit.exit_code < 0
                                      ? fmt::format(" ended with signal {}", -std::int64_t{exit.exit_code})
                                      : fmt::format(" ended with exit code {}", exit.exit_code));
    }
    return statements.lines(report.gathered.evidence);
}

std::vector<std::string> cancellation(const JobMessages& messages) {
    std::vector<std::string> last;
    for (const SlurmMessage& message : messages.slurm)
        if (!message.kind) last = {"the job was " + shortened(message.text)};
    return last;
}

/// The errors that no rank is blamed for.
std::vector<std::string> other_errors(const JobReport& report, bool can_be_a_cause) {
    std::set<std::string_view> blamed;
    for (const RankFailure& failure : report.gathered.evidence.failures) blamed.insert(failure.message);
    Statements statements;
    for (const RaisedError& error : report.messages.errors) {
        if (error.kind.has_value() == can_be_a_cause && !blamed.contains(error.text))
            statements.add(error.rank, ": " + shortened(error.text), without_digits(error.text));
    }
    std::vector<std::string> lines = statements.lines(report.gathered.evidence);
    if (can_be_a_cause || report.messages.ras.empty()) return lines;
    for (const std::string& error : report.messages.ras.back().errors) lines.push_back("by NCCL's RAS: " + error);
    return lines;
}

/// Only the first, which the paragraphs at the end give with all the others.
std::vector<std::string> nccl_cause(const JobReport& report) {
    const std::vector<NcclError>& errors = report.nccl.errors;
    if (report.analysis.culprits.empty() || errors.empty() || role_of(errors[0].cause) != CauseRole::cause) return {};
    return {shortened(errors[0].text)};
}

}  // namespace

std::vector<std::string> describe_evidence(const JobReport& report) {
    const auto& [evidence, unrelated] = report.gathered;
    std::vector<std::string> lines;
    add_section("failures", own_failures(evidence), lines);
    add_section("GPU errors", gpu_errors(evidence.gpu_errors, true, ""), lines);
    add_section("NCCL's error", nccl_cause(report), lines);
    add_section("exceptions", other_errors(report, true), lines);
    add_section("dumps", dump_counts(report), lines);
    add_section("awaited calls", awaited_calls(report.analysis), lines);
    std::vector<std::string> ras = launch_counts(evidence);
    if (ras.empty() && !report.messages.ras.empty() && report.messages.ras.back().is_dead.empty())
        ras.emplace_back("every process answered, and no rank stays behind");
    add_section("RAS", ras, lines);
    add_section("watchdog", failed_calls(report), lines);
    add_section("torchrun", exits(report), lines);
    add_section("Slurm", cancellation(report.messages), lines);
    add_section("other errors", other_errors(report, false), lines);
    std::vector<std::string> events = gpu_errors(evidence.gpu_errors, false, ", which alone shows no faulty GPU");
    for (const bool stops_work : {true, false})
        std::ranges::move(gpu_errors(unrelated, stops_work, ", but not at this job's time or on its hosts"),
                          std::back_inserter(events));
    add_section("GPU events", events, lines);
    add_section("notes", report.analysis.notes, lines);
    return lines;
}

}  // namespace rollcall::job_logs
