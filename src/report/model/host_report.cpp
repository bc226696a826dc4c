#include "report/model/host_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "core/condensed.hpp"
#include "core/errors.hpp"
#include "core/fabric_record.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"

// Everything here is copied in by name, so that what a later release adds to a run does not reach a vendor by accident.

namespace rollcall::reports {
namespace {

constexpr const char* another_host = "another host";
constexpr std::size_t suggested_hosts = 3;

[[noreturn]] void refuse_host(const std::string& name, const History& history) {
    std::vector<std::string> names;
    names.reserve(history.hosts.size());
    for (const HostHistory& host : history.hosts) names.push_back(host.host);
    std::ranges::sort(names);
    std::vector<std::string> nearest;
    while (!names.empty() && nearest.size() < suggested_hosts) {
        nearest.push_back(nearest_spelling(name, names));
        std::erase(names, nearest.back());
    }
    if (nearest.empty()) throw UsageError(fmt::format("no run has the host '{}', or any other host.", name));
    throw UsageError(
        fmt::format("no selected run has the host '{}'. The nearest name{} {}. `rollcall history` lists "
                    "all the hosts.",
                    name, nearest.size() == 1 ? " is" : "s are", list_of(nearest)));
}

/// Replaces the names of the other hosts in a text.
class OtherHosts {
public:
    OtherHosts(const History& history, const std::string& own) {
        for (const HostHistory& host : history.hosts) {
            if (host.host != own) names_.insert({host.host, host.node});
        }
        // A name without a digit may also be a word of the message.
        std::erase_if(names_, [](const std::string& name) { return name.find_first_of("0123456789-") == name.npos; });
    }

    void hide_in(std::string& text) const {
        const auto is_in_name = [](unsigned char c) {
            return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
        };
        std::string hidden;
        for (auto at = text.begin(); at != text.end();) {
            auto end = std::find_if_not(at, text.end(), is_in_name);
            while (end != at && end[-1] == '.') --end;
            if (end == at) ++end;
            const std::string word(at, end);
            hidden += names_.contains(word) ? another_host : word;
            at = end;
        }
        text = std::move(hidden);
    }

private:
    std::set<std::string> names_;
};

bool blames_host(const Finding& finding, const std::string& host) {
    return (" " + finding.blamed).find(" " + host + "/") != std::string::npos;
}

/// What the history says of the host in one run, check or matrix.
struct CountedRun {
    const HostRun* result = nullptr;
    bool blames_others = false;
    bool blames_it = false;
};

/// A finding that names no host may say why this one was not cleared. But where another host is at fault, such a
/// finding and the errors of this host's ranks follow from that fault.
bool concerns_host(const Finding& finding, const std::string& host, const CountedRun& counted) {
    if (blames_host(finding, host)) return true;
    if (finding.host == host) return !counted.blames_others || !finding.diagnosis.cause.empty();
    return finding.host.empty() && finding.blamed.empty() && !counted.blames_others &&
           counted.result->status != HostResult::good;
}

RunSummary summary_for_host(const RunSummary& run, const std::string& host, const CountedRun& counted,
                            const OtherHosts& others) {
    RunSummary own{.run_id = run.run_id, .started = run.started, .shape = run.shape, .matrix_link = run.matrix_link};
    for (const Fault& fault : run.faults) {
        if (fault.host != host) continue;
        own.faults.push_back(fault);
        own.faults.back().text = evidence_of(fault);
        own.findings.push_back({.kind = fault.kind, .host = host, .text = evidence_of(fault), .parts = fault.parts});
    }
    for (const Finding& finding : findings_besides_faults(run)) {
        // The findings of a matrix summarise those of its runs, on all hosts.
        const bool is_shown = run.shape.test == matrix_test ? finding.host == host && !counted.blames_it
                                                            : concerns_host(finding, host, counted);
        if (!is_shown) continue;
        own.findings.push_back({.kind = finding.kind, .text = finding.text, .parts = finding.parts});
        // The command would be of no use without the names of the other hosts.
        std::string& text = own.findings.back().text;
        if (run.shape.hosts > 1) text = text.substr(0, text.find(" Repeat with: "));
    }
    for (Fault& fault : own.faults) {
        others.hide_in(fault.text);
        others.hide_in(fault.diagnosis.symptom);
        others.hide_in(fault.diagnosis.next_step);
    }
    for (Finding& finding : own.findings) {
        others.hide_in(finding.text);
        std::erase_if(finding.parts, [&](const Part& part) { return part.host != host; });
    }
    own.verdict = run.verdict == Verdict::skipped ? run.verdict : verdict_of(own.findings);
    if (own.verdict == Verdict::pass && counted.result->status != HostResult::good) own.verdict = Verdict::incomplete;
    return own;
}

/// `stages` are its runs, or the run itself, as `summary_for_host` gives them.
HostCaseRun case_run_of(const CountedRun& counted, const std::vector<const RunSummary*>& stages) {
    const HostRun& result = *counted.result;
    HostCaseRun run{result.run_id, result.test, result.started, Verdict::pass};
    if (result.compute > 0) run.compute = result.compute;
    if (result.network > 0) run.network = result.network;
    const Fault* gravest = nullptr;
    for (const RunSummary* stage : stages) {
        run.verdict = std::max(run.verdict, stage->verdict);
        for (const Fault& fault : stage->faults) {
            if (gravest == nullptr || fault.kind > gravest->kind) gravest = &fault;
        }
    }
    if (gravest != nullptr) {
        run.verdict = gravest->kind;
        run.reason = fmt::format("{}: {}", name_faulty_part(*gravest), gravest->diagnosis.symptom);
    } else if (result.status == HostResult::bad) {
        run.verdict = std::max(run.verdict, Verdict::error);
        run.reason = "blamed, but not for a confirmed fault in the selected runs";
    } else if (result.status == HostResult::untested) {
        const bool was_skipped = stages.size() == 1 && run.verdict == Verdict::skipped;
        if (is_good(run.verdict) && !was_skipped) run.verdict = Verdict::incomplete;
        run.reason = "neither blamed nor cleared";
    } else if (is_good(run.verdict)) {
        run.verdict = Verdict::pass;
    }
    return run;
}

void add_burn_figures(const std::string& run_id, const BurnDetail& burn, std::vector<PeerFigure>& figures) {
    for (const BurnGpu& gpu : burn.gpus) {
        const std::string part = gpu.number.empty() ? fmt::format("rank {}", gpu.rank) : "GPU " + gpu.number;
        for (const BurnRate& rate : gpu.rates) {
            const BurnWork& work = burn.works[rate.work];
            // In a collective, and in the products beside it, every rank waits for the slowest.
            if (work.is_collective() || work.phase == BurnRow::overlap || !std::isfinite(rate.rate)) continue;
            figures.push_back({run_id, part, work_text(work), work.unit, rate.rate,
                               work.ranks > 1 ? std::optional(work.typical) : std::nullopt});
        }
    }
}

void add_fabric_figures(const std::string& run_id, const FabricHost& host, std::vector<PeerFigure>& figures) {
    for (const auto& [readings, work] : {std::pair(&host.rails, "between hosts"), {&host.within, "within the host"}}) {
        for (std::size_t rail = 0; rail < readings->size(); ++rail) {
            const PairBandwidth& reading = (*readings)[rail];
            if (!reading.busbw) continue;
            figures.push_back({run_id, fmt::format("rail {}", rail), work, BurnRow::gbs, *reading.busbw,
                               reading.share > 0 ? std::optional(*reading.busbw / *reading.share) : std::nullopt});
        }
    }
}

/// The runs that last saw its faults, and then the latest few of each test.
std::vector<RunSummary*> runs_worth_reading(Report& report) {
    constexpr int runs_of_a_test = 3;
    std::vector<RunSummary*> chosen;
    const auto choose = [&](RunSummary& run, std::size_t max_count) {
        if (chosen.size() < max_count && std::ranges::count(chosen, &run) == 0) chosen.push_back(&run);
    };
    for (const ReportedFault& entry : report.faults)
        choose(*std::ranges::find(report.runs, entry.seen.run_id, &RunSummary::run_id), max_detailed_runs / 4);
    for (int round = 0; round < runs_of_a_test; ++round) {
        std::map<std::string_view, int> count_of_test;
        for (RunSummary& run : report.runs) {
            if (run.shape.test != matrix_test && count_of_test[run.shape.test]++ == round)
                choose(run, max_detailed_runs);
        }
    }
    return chosen;
}

/// Each test has one detail, from the first of `runs_worth_reading` that the host took part in.
void add_host_details(Report& report, const std::function<RunRecord(const std::string&)>& read_whole,
                      const OtherHosts& others) {
    HostCase& own = *report.host;
    const auto is_elsewhere = [&](const auto& each) { return each.host != own.name; };
    std::set<std::string> tests;
    std::string parts_seen;
    for (RunSummary* run : runs_worth_reading(report)) {
        if (tests.contains(run->shape.test)) continue;
        RunRecord record = read_whole(run->run_id);
        own.lacks_whole_runs |= is_condensed(record);
        if (std::ranges::all_of(record.ranks, is_elsewhere)) continue;
        tests.insert(run->shape.test);
        for (const HostResult& result : host_results_of(record)) {
            if (!is_elsewhere(result) && result.status == HostResult::good) run->verdict = verdict_of(run->findings);
        }

        RunDetail detail{.run = record.run, .burn = burn_detail_of(record)};
        detail.run.verdict = run->verdict;
        if (detail.burn) {
            std::erase_if(detail.burn->gpus, is_elsewhere);
            add_burn_figures(run->run_id, *detail.burn, own.figures);
            for (BurnWork& work : detail.burn->works) {
                work.lowest = work.highest = NAN;
                work.wrong = Row::unchecked;
            }
        }
        for (const FabricHost& host : fabric_detail_of(record).value_or(FabricDetail{}).hosts) {
            if (!is_elsewhere(host)) add_fabric_figures(run->run_id, host, own.figures);
        }
        std::erase_if(record.ranks, is_elsewhere);
        std::erase_if(record.parts, is_elsewhere);
        std::erase_if(record.gpu_events, is_elsewhere);
        // The facts of a matrix say which hosts were set aside.
        std::erase_if(record.facts, [&](const Fact& fact) {
            return fact.host.empty() ? fact.key.starts_with("matrix.") : is_elsewhere(fact);
        });
        for (Fact& fact : record.facts) others.hide_in(fact.value);
        detail.settings = settings_of(record);
        detail.ranks = std::move(record.ranks);
        detail.parts = std::move(record.parts);
        detail.gpu_events = std::move(record.gpu_events);
        if (!detail.parts.empty() && (own.parts.empty() || run->started > parts_seen)) {
            own.parts = detail.parts;
            parts_seen = run->started;
        }
        report.details.push_back(std::move(detail));
    }
}

}  // namespace

Report make_host_report(const std::string& name, std::vector<RunSummary> runs,
                        const std::function<RunRecord(const std::string&)>& read_whole, History history) {
    auto found = std::ranges::find(history.hosts, name, &HostHistory::host);
    if (found == history.hosts.end()) found = std::ranges::find(history.hosts, name, &HostHistory::node);
    if (found == history.hosts.end() || name.empty()) refuse_host(name, history);
    HostHistory host = *found;
    const OtherHosts others(history, host.host);
    others.hide_in(host.reason);
    for (BlameReason& reason : host.blamed_for) others.hide_in(reason.symptom);
    for (MovedGpu& gpu : host.gpus_arrived) gpu.from = another_host;
    for (MovedGpu& gpu : host.gpus_left) gpu.to = another_host;

    std::map<std::string, CountedRun> counted;
    for (const HostRun& result : history.traced) counted[result.run_id].result = &result;
    std::erase_if(runs, [&](const RunSummary& run) { return !counted.contains(counted_id_of(run)); });
    for (const RunSummary& run : runs) {
        CountedRun& own = counted[counted_id_of(run)];
        for (const Fault& fault : run.faults) (fault.host == host.host ? own.blames_it : own.blames_others) = true;
    }
    sort_newest_first(runs);

    Report report{.verdict = Verdict::skipped, .host = HostCase{host.host}};
    report.runs.reserve(runs.size());
    std::map<std::string, std::vector<const RunSummary*>> stages_of;
    for (const RunSummary& run : runs) {
        report.runs.push_back(summary_for_host(run, host.host, counted[counted_id_of(run)], others));
        stages_of[counted_id_of(run)].push_back(&report.runs.back());
    }
    for (std::size_t nth = history.traced.size(); nth-- > 0;) {
        const auto& result = history.traced[nth];
        report.host->runs.push_back(case_run_of(counted[result.run_id], stages_of[result.run_id]));
        const Verdict verdict = report.host->runs.back().verdict;
        if (verdict != Verdict::skipped && (is_good(report.verdict) || verdict > report.verdict))
            report.verdict = verdict;
    }
    report.history = {.runs = host.runs, .last_run = host.last_run, .hosts = {host}};
    if (!history.traced.empty()) report.history.first_run = history.traced.front().started;
    report.faults = faults_over(report.runs, report.history);
    report.findings = other_findings_over(report.runs, {});
    std::erase_if(report.findings, [](const OtherFinding& each) { return each.finding.text == no_recorded_reason; });
    add_host_details(report, read_whole, others);
    // The host may have been set aside before these stages, and only the whole run would tell.
    std::erase_if(report.runs, [&](const RunSummary& run) {
        const auto is_its_detail = [&](const RunDetail& detail) { return detail.run.run_id == run.run_id; };
        return (run.matrix_link || run.shape.test == matrix_test) && run.findings.empty() &&
               std::ranges::none_of(report.details, is_its_detail);
    });
    return report;
}

}  // namespace rollcall::reports
