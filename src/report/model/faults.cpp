#include "report/model/faults.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/fold_findings.hpp"
#include "core/same_fault.hpp"
#include "core/text.hpp"
#include "core/utc_time.hpp"

namespace rollcall::reports {
namespace {

/// A replacement in the same slot is another part.
auto fault_key(const Fault& fault) {
    std::set<std::string> parts;
    for (const Part& part : fault.parts) parts.insert(part.uuid.empty() ? part.name + part.serial : part.uuid);
    return std::tuple(fault.host, fault.kind, std::move(parts), symptom_key(fault.diagnosis.symptom));
}

std::string time_seen(const Diagnosis& diagnosis, const std::string& started) {
    constexpr std::int64_t year_10000 = 253'402'300'800;
    return diagnosis.unix_time_s > 0 && diagnosis.unix_time_s < year_10000 ? format_utc(diagnosis.unix_time_s)
                                                                           : started;
}

void add_earlier_time(Occurrences& seen, const std::string& time) {
    if (!time.empty()) seen.first = std::min(seen.first, time);
}

void add_later_history(ReportedFault& entry, const std::set<std::string>& counted_ids, const HostHistory& host) {
    const bool is_open = std::ranges::any_of(host.open_runs, [&](const auto& id) { return counted_ids.contains(id); });
    if (!is_open && (host.status == HostResult::good || host.last_passed >= entry.seen.last))
        entry.passed_since = host.last_passed;
    for (const MovedGpu& gpu : host.gpus_left) {
        const auto is_it = [&](const Part& part) { return part.serial == gpu.serial || part.uuid == gpu.serial; };
        if (std::ranges::any_of(entry.fault.parts, is_it)) entry.moved_to = gpu.to;
    }
}

}  // namespace

std::vector<ReportedFault> faults_over(std::span<const RunSummary> runs, const History& history) {
    std::vector<ReportedFault> entries;
    std::vector<std::set<std::string>> counted_ids;
    std::map<decltype(fault_key({})), std::size_t> index_of;
    for (const RunSummary& run : runs) {
        for (const Fault& fault : run.faults) {
            const std::string time = time_seen(fault.diagnosis, run.started);
            const auto [found, is_new] = index_of.try_emplace(fault_key(fault), entries.size());
            if (is_new) {
                entries.push_back({fault, {0, time, time, run.run_id, run.shape.test}});
                counted_ids.emplace_back();
            }
            Occurrences& seen = entries[found->second].seen;
            if (counted_ids[found->second].insert(counted_id_of(run)).second) ++seen.runs;
            add_earlier_time(seen, time);
        }
    }

    std::map<std::string_view, const HostHistory*> history_of;
    for (const HostHistory& host : history.hosts) history_of[host.host] = &host;
    for (std::size_t nth = 0; nth < entries.size(); ++nth) {
        const auto host = history_of.find(entries[nth].fault.host);
        if (host != history_of.end()) add_later_history(entries[nth], counted_ids[nth], *host->second);
    }
    std::ranges::stable_sort(entries, std::greater{}, [](const ReportedFault& entry) {
        return std::tuple(!entry.passed_since, entry.fault.kind, entry.seen.runs);
    });
    return entries;
}

std::string evidence_of(const Fault& fault) {
    return fault.repeat_command.empty() ? fault.text : fault.text.substr(0, fault.text.find(" Repeat with: "));
}

std::vector<Finding> findings_besides_faults(const RunSummary& run) {
    std::set<std::string_view> texts;
    std::set<std::pair<std::string_view, Verdict>> faulty;
    for (const Fault& fault : run.faults) {
        texts.insert(fault.text);
        faulty.emplace(fault.host, fault.kind);
        if (run.shape.hosts == 1) faulty.emplace("", fault.kind);
    }
    std::vector<Finding> others;
    for (const Finding& finding : run.findings) {
        const std::string& cause = finding.diagnosis.cause;
        const bool repeats_a_fault =
            (cause.empty() || cause == Diagnosis::faulty_part) && faulty.contains({finding.host, finding.kind});
        if (!repeats_a_fault && !texts.contains(finding.text)) others.push_back(finding);
    }
    return others;
}

std::vector<OtherFinding> other_findings_over(std::span<const RunSummary> runs,
                                              std::span<const MatrixSummary> matrices) {
    std::vector<OtherFinding> entries;
    std::map<std::pair<Verdict, std::string>, std::size_t> index_of;
    const auto add = [&](const std::vector<Finding>& findings, const Occurrences& once) {
        for (const Finding& finding : fold_findings(findings)) {
            const auto [found, is_new] = index_of.try_emplace({finding.kind, finding.text}, entries.size());
            if (is_new) {
                entries.push_back({finding, once});
            } else if (Occurrences& seen = entries[found->second].seen; seen.run_id != once.run_id) {
                ++seen.runs;
                add_earlier_time(seen, once.first);
            }
        }
    };
    std::map<std::string_view, std::string_view> latest_start_in;
    std::map<std::string_view, std::set<std::string_view>> faulty_hosts_in;
    for (const RunSummary& run : runs) {
        const Occurrences once{1, run.started, run.started, run.run_id, run.shape.test};
        add(findings_besides_faults(run), once);
        if (run.findings.empty() && !is_good(run.verdict)) add({{run.verdict, -1, "", no_recorded_reason}}, once);
        if (!run.matrix_link) continue;
        latest_start_in.try_emplace(run.matrix_link->matrix_id, run.started);
        for (const Fault& fault : run.faults) faulty_hosts_in[run.matrix_link->matrix_id].insert(fault.host);
    }
    for (std::size_t nth = matrices.size(); nth-- > 0;) {
        const MatrixSummary& matrix = matrices[nth];
        const std::string time(latest_start_in[matrix.run_id]);
        std::vector<Finding> findings = matrix.findings;
        const std::set<std::string_view>& faulty = faulty_hosts_in[matrix.run_id];
        std::erase_if(findings, [&](const Finding& each) {
            return faulty.contains(each.host) || (!faulty.empty() && each.diagnosis.cause == Diagnosis::faulty_part);
        });
        add(findings, {1, time, time, matrix.run_id, matrix.name});
    }
    std::ranges::stable_sort(entries, std::greater{},
                             [](const OtherFinding& entry) { return std::tie(entry.finding.kind, entry.seen.last); });
    return entries;
}

}  // namespace rollcall::reports
