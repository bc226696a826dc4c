#include "judge/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/diagnosis.hpp"
#include "core/fabric_record.hpp"
#include "core/matrix_plan.hpp"
#include "core/same_fault.hpp"
#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "judge/repeat_command.hpp"
#include "judge/run_hosts.hpp"

namespace rollcall {
namespace {

/// The fabric search's reason for each host that it found faulty.
using BadHostReasons = std::map<std::string, std::string, std::less<>>;

bool is_grave(Verdict kind) { return kind == Verdict::slow || kind >= Verdict::error; }

/// The findings of earlier releases and of imported logs have no diagnosis.
bool shows_faulty_part(const Finding& finding) {
    if (finding.diagnosis == Diagnosis{}) return is_grave(finding.kind) && !finding.host.empty();
    return finding.diagnosis.cause == Diagnosis::faulty_part;
}

const RunHost* host_at_fault(const Finding& finding, const RunRecord& record, const RunHosts& hosts) {
    const bool is_alone = record.run.hosts <= 1 && hosts.all().size() == 1;
    const bool is_own_wrong_data = is_alone && finding.kind == Verdict::corrupt;
    if (!shows_faulty_part(finding) && !is_own_wrong_data) return nullptr;
    return is_alone ? hosts.all().data() : hosts.find(finding.host);
}

std::string symptom_of_verdict(Verdict kind, const std::string& test) {
    switch (kind) {
        case Verdict::slow: return "slow in " + test;
        case Verdict::hung: return "hung in " + test;
        case Verdict::corrupt: return "wrong data in " + test;
        default: return "failed in " + test;
    }
}

Fault fault_on(const RunHost& host, const Finding& finding, const Run& run) {
    Fault fault{std::string(host.name), finding.kind, {}, finding.diagnosis, finding.text, run.run_id, run.test};
    std::ranges::copy_if(finding.parts, std::back_inserter(fault.parts),
                         [&](const Part& part) { return part.host == host.name; });
    Diagnosis& diagnosis = fault.diagnosis;
    if (diagnosis.cause != Diagnosis::faulty_part) diagnosis.next_step.clear();
    diagnosis.cause = Diagnosis::faulty_part;
    if (diagnosis.symptom.empty()) diagnosis.symptom = symptom_of_verdict(finding.kind, run.test);
    if (diagnosis.next_step.empty()) diagnosis.next_step = "look in dmesg, and test the host again";
    if (diagnosis.unix_time_s == 0) diagnosis.unix_time_s = unix_time_of(run.started).value_or(0);
    return fault;
}

std::vector<Fault> faults_in_findings(const RunRecord& record, const RunHosts& hosts) {
    std::vector<Fault> faults;
    for (const Finding& finding : record.findings) {
        if (const RunHost* host = host_at_fault(finding, record, hosts))
            faults.push_back(fault_on(*host, finding, record.run));
    }
    return faults;
}

/// The same fault on another host may differ in its figures.
std::string likeness_of(const Fault& fault) {
    return fmt::format("{}|{}|{}", name_of(fault.kind), name_faulty_part(fault), symptom_key(fault.diagnosis.symptom));
}

void drop_shared_faults(std::vector<Fault>& faults, std::size_t hosts) {
    if (hosts < 2 || faults.size() < hosts) return;
    std::map<std::string, std::set<std::string>> hosts_with;
    for (const Fault& fault : faults) hosts_with[likeness_of(fault)].insert(fault.host);
    std::erase_if(faults, [&](const Fault& fault) {
        return fault.diagnosis.unit != gpu_errors_unit && hosts_with[likeness_of(fault)].size() == hosts;
    });
}

/// The search has already decided on each host, and may have listed one that no finding names alone.
void follow_search(const std::vector<HostStatus>& statuses, const RunRecord& record, const RunHosts& hosts,
                   std::vector<Fault>& faults) {
    BadHostReasons reasons;
    for (const HostStatus& status : statuses) {
        if (!status.is_good) reasons[status.host] = status.reason;
    }
    std::erase_if(faults, [&](const Fault& fault) { return !reasons.contains(fault.host); });
    for (const Fault& fault : faults) reasons.erase(fault.host);
    for (const Finding& finding : record.findings) {
        if (is_grave(finding.kind) && reasons.erase(finding.host) > 0)
            faults.push_back(fault_on(*hosts.find(finding.host), finding, record.run));
    }
    for (const auto& [host, reason] : reasons) {
        const Finding finding{.text = fmt::format("{}: {}.", host, reason), .diagnosis = part_fault(reason, "")};
        if (const RunHost* known = hosts.find(host)) faults.push_back(fault_on(*known, finding, record.run));
    }
}

/// A collective gives a finding for each size at which the same part fails.
void drop_repeated_faults(std::vector<Fault>& faults) {
    std::set<std::string> seen;
    std::erase_if(faults, [&](const Fault& fault) {
        const std::string& what = fault.kind == Verdict::error ? fault.text : fault.diagnosis.symptom;
        return !seen.insert(fmt::format("{}|{}|{}", fault.host, name_faulty_part(fault), what)).second;
    });
}

/// `GPU 1`, `GPUs 0-3`, or the names in full if they are not all numbers.
std::string name_gpus(const std::vector<std::string>& names) {
    constexpr std::string_view prefix = "GPU ";
    std::vector<int> numbers;
    for (const std::string& name : names) {
        const auto number = name.starts_with(prefix) ? to_number<int>(name.substr(prefix.size())) : std::nullopt;
        if (!number) return list_of(names, 2);
        numbers.push_back(*number);
    }
    return fmt::format("{} {}", numbers.size() == 1 ? "GPU" : "GPUs", fold_ranges(numbers));
}

}  // namespace

std::vector<Fault> faults_of(const RunRecord& record) {
    // The findings of a matrix only summarise those of its runs.
    if (record.findings.empty() || record.run.test == matrix_test) return {};
    const RunHosts hosts(record);
    std::vector<Fault> faults = faults_in_findings(record, hosts);
    if (const std::vector<HostStatus> statuses = host_statuses_in(record); !statuses.empty()) {
        follow_search(statuses, record, hosts, faults);
    } else {
        drop_shared_faults(faults, std::max<std::ptrdiff_t>(std::ssize(hosts.all()), record.run.hosts));
    }
    drop_repeated_faults(faults);
    std::ranges::stable_sort(faults, std::greater{}, &Fault::kind);
    add_repeat_commands(record, hosts, faults);
    return faults;
}

std::string name_faulty_part(const Fault& fault) {
    std::vector<std::string> gpus;
    std::vector<std::string> nics;
    for (const Part& part : fault.parts) {
        if (part.kind == Part::gpu_kind) gpus.push_back(part.name);
        if (part.kind == Part::nic_kind) nics.push_back(part.name);
    }
    std::vector<std::string> names;
    if (!gpus.empty()) names.push_back(name_gpus(gpus));
    if (nics.size() > 2) {
        names.push_back(count_of(nics.size(), "NIC"));
    } else if (!nics.empty()) {
        names.push_back((nics.size() == 1 ? "NIC " : "NICs ") + list_of(nics));
    }
    return names.empty() ? "host" : list_of(names);
}

std::string fault_text(const Fault& fault) {
    const std::string part = name_faulty_part(fault);
    return (part == "host" ? "" : part + ": ") + fault.diagnosis.symptom;
}

}  // namespace rollcall
