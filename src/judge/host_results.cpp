// The part of faults.hpp that decides on each host.

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/condensed.hpp"
#include "core/fabric_record.hpp"
#include "core/matrix_plan.hpp"
#include "core/programs.hpp"
#include "core/same_fault.hpp"
#include "judge/faults.hpp"
#include "judge/host_groups.hpp"
#include "judge/host_speeds.hpp"

namespace rollcall {
namespace {

/// Whether the other hosts are still tested in full after this finding.
bool leaves_others_tested(const Finding& finding, const Run& run) {
    if (finding.host.empty()) return false;
    const bool is_preflight = run.test == preflight_diagnostic.name;
    switch (finding.kind) {
        case Verdict::slow:
        case Verdict::corrupt: return true;
        case Verdict::incomplete: return is_preflight || run.test == burn_diagnostic.name;
        // A failed call ends the job, and blames no part. What a check or a GPU's sensors report does not end it.
        case Verdict::error:
            return !finding.blamed.empty() || (is_preflight && finding.diagnosis.cause == Diagnosis::setup);
        default: return false;
    }
}

std::string reason_in(const Finding& finding, const Run& run) {
    return finding.diagnosis.symptom.empty() ? fmt::format("{} ended as {}", run.test, name_of(finding.kind))
                                             : finding.diagnosis.symptom;
}

/// Why the run does not clear the hosts that no finding names. Empty if it does.
std::string why_none_is_cleared(const RunRecord& record, bool has_slow_groups) {
    const Run& run = record.run;
    if (run.finished.empty()) return run.test + " did not finish";
    if (is_condensed(record)) return "the whole run is in another file";
    const Finding* gravest = nullptr;
    for (const Finding& finding : record.findings) {
        if (has_slow_groups && finding.kind == Verdict::slow) continue;
        if (!leaves_others_tested(finding, run) && (gravest == nullptr || finding.kind > gravest->kind))
            gravest = &finding;
    }
    if (gravest != nullptr && gravest->host.empty()) return reason_in(*gravest, run);
    if (gravest != nullptr) return fmt::format("{} could not finish because of {}", run.test, gravest->host);
    if (run.verdict == Verdict::pass) return "";
    if (record.findings.empty()) return fmt::format("{} ended as {}", run.test, name_of(run.verdict));
    const bool has_measured =
        run.calls.made > 0 || !record.rows.empty() || !record.burn_rows.empty() || !record.replay_rows.empty();
    return has_measured ? "" : run.test + " could not start";
}

void set_status(HostResult& result, const char* status, std::string reason = "") {
    result.status = status;
    result.reason = std::move(reason);
}

void add_gpu_identities(const RunRecord& record, const RunHosts& hosts, std::vector<HostResult>& results) {
    for (const Part& part : record.parts) {
        const std::string& identity = serial_or_uuid(part);
        const RunHost* const host = part.kind == Part::gpu_kind && !identity.empty() ? hosts.find(part.host) : nullptr;
        if (host == nullptr) continue;
        std::string& gpus = results[hosts.index_of(*host)].gpus;
        gpus += (gpus.empty() ? "" : " ") + identity;
    }
}

void add_statuses(const RunRecord& record, const RunHosts& hosts, std::vector<HostResult>& results) {
    const auto result_of = [&](std::string_view host) -> HostResult& {
        return results[hosts.index_of(*hosts.find(host))];
    };
    const bool is_search = record.run.test == fabric_test;
    const std::set<std::string> in_slow_groups = hosts_in_slow_groups(record);
    std::string why_not = why_none_is_cleared(record, !in_slow_groups.empty());
    if (is_search && why_not.empty()) why_not = "the fabric search did not clear it";
    for (const RunHost& host : hosts.all()) {
        const std::string reason = why_not.empty() && host.ranks.empty() ? "no rank ran there" : why_not;
        set_status(results[hosts.index_of(host)], reason.empty() ? HostResult::good : HostResult::untested, reason);
    }
    for (const std::string& host : in_slow_groups)
        set_status(result_of(host), HostResult::untested, "its group was slow in " + record.run.test);
    for (std::size_t nth = record.findings.size(); nth-- > 0;) {
        const Finding& finding = record.findings[nth];
        if (!finding.host.empty())
            set_status(result_of(finding.host), HostResult::untested, reason_in(finding, record.run));
    }
    for (const HostStatus& status : host_statuses_in(record)) {
        if (status.is_good && hosts.find(status.host) != nullptr) set_status(result_of(status.host), HostResult::good);
    }
    for (const Fault& fault : faults_of(record)) {
        HostResult& result = result_of(fault.host);
        if (result.status != HostResult::bad) set_status(result, HostResult::bad, fault_text(fault));
    }
}

int gravity_of(const HostResult& result) {
    if (result.status.empty()) return 0;
    if (result.status == HostResult::good) return 1;
    return result.status == HostResult::bad ? 3 : 2;
}

void merge_result(HostResult& combined, const std::string& name, const HostResult& more) {
    if (more.host != name) {
        combined.host = more.host;
        combined.node = name;
    } else if (combined.host == name && combined.node.empty()) {
        combined.node = more.node;
    }
    if (gravity_of(more) > gravity_of(combined)) set_status(combined, more.status.c_str(), more.reason);
    combined.compute = lower_measured(combined.compute, more.compute);
    combined.network = lower_measured(combined.network, more.network);
    if (more.gpus.size() > combined.gpus.size()) combined.gpus = more.gpus;
}

}  // namespace

std::vector<HostResult> host_results_of(const RunRecord& record) {
    if (record.run.test == matrix_test) return record.host_results;
    const RunHosts hosts(record);
    const std::vector<double> compute = compute_against_peers(record, hosts);
    const std::vector<double> network = network_against_peers(record, hosts);
    std::vector<HostResult> results;
    results.reserve(hosts.all().size());
    for (const RunHost& host : hosts.all()) {
        results.push_back({.host = std::string(host.name),
                           .node = std::string(host.node == host.name ? "" : host.node),
                           .compute = compute[hosts.index_of(host)],
                           .network = network[hosts.index_of(host)]});
    }
    add_gpu_identities(record, hosts, results);
    add_statuses(record, hosts, results);
    return results;
}

std::vector<HostResult> combine_host_results(const std::vector<std::string>& hosts,
                                             std::span<const std::vector<HostResult>> runs) {
    std::vector<HostResult> combined;
    combined.reserve(hosts.size());
    std::unordered_map<std::string_view, std::size_t> index_of;
    for (const std::string& host : hosts) {
        if (index_of.try_emplace(host, combined.size()).second) combined.push_back({.host = host});
    }
    for (const std::vector<HostResult>& run : runs) {
        for (const HostResult& result : run) {
            auto found = index_of.find(result.node_name());
            if (found == index_of.end()) found = index_of.find(result.host);
            if (found != index_of.end()) merge_result(combined[found->second], std::string(found->first), result);
        }
    }
    for (HostResult& result : combined) {
        if (result.status.empty()) set_status(result, HostResult::untested, "no test ran there");
    }
    return combined;
}

std::vector<HostResult> untested_hosts(const std::vector<std::string>& hosts, const std::string& reason) {
    std::vector<HostResult> results;
    results.reserve(hosts.size());
    for (const std::string& host : hosts)
        results.push_back({.host = host, .status = HostResult::untested, .reason = reason});
    return results;
}

}  // namespace rollcall
