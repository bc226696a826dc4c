#include "programs/fabric/search/fault_summary.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "programs/fabric/search/part_names.hpp"

namespace rollcall::search {

bool lacks_nvlink_access(const Fault& fault, const Fabric& fabric) {
    return fault.conclusion == Conclusion::part && fault.scope == Scope::nvlink && fault.symptom == Symptom::failed &&
           !fabric.hosts[fault.ports.front().node].nvlink_problem.empty();
}

std::string reason_for(const Fault& fault, const SearchContext& context) {
    if (fault.symptom == Symptom::lost) return "lost";
    if (lacks_nvlink_access(fault, context.fabric)) return "cannot use NVLink between hosts";
    return fmt::format("{} {}{}", PartNames(fault, context.fabric, context.ranks).in_short(), name_of(fault.symptom),
                       fault.scope == Scope::nvlink ? " on NVLink" : "");
}

void blame_parts(const Fault& fault, const SearchContext& context, Finding& finding) {
    const PartNames names(fault, context.fabric, context.ranks);
    if (fault.symptom == Symptom::lost || names.is_in_host_memory()) return;
    if (lacks_nvlink_access(fault, context.fabric)) return finding.blame(finding.host);
    const std::vector<std::string> nics = names.is_part_of_shared_nic() ? std::vector<std::string>{} : names.nics();
    for (const std::string& nic : nics) {
        for (const std::string& device : split_text(nic, '+')) finding.blame(finding.host, device);
    }
    const bool has_unknown_nic = fault.scope == Scope::rails && names.nics().empty();
    if (has_unknown_nic || (names.is_whole_host() && fault.ports.size() > 1)) return finding.blame(finding.host);
    if (!nics.empty()) return;
    for (const Port& port : fault.ports)
        finding.blame(finding.host, fmt::format("rank={}", context.ranks[port.node][port.rail].rank));
}

std::vector<std::string> notes_of(const Diagnosis& diagnosis, const SearchContext& context) {
    std::vector<std::string> notes;
    notes.reserve(diagnosis.far_rails.size());
    for (const FarRails& far : diagnosis.far_rails) {
        const Fault as_fault{.ports = far.ports};
        const PartNames names(as_fault, context.fabric, context.ranks);
        notes.push_back(
            fmt::format("{} {} {:.0f}% slower than the other rails: {:.3g} GB/s, against {:.3g}. This is not a fault, "
                        "because those GPUs are further from their NICs on the PCIe bus.",
                        names.parts(), names.is_plural() ? "are" : "is", 100 * (1 - far.rate / far.near_rate), far.rate,
                        far.near_rate));
    }
    if (diagnosis.had_no_peers) {
        notes.emplace_back(context.fabric.hosts.size() == 1
                               ? "no network was tested, because that needs a second host."
                               : "the speed between the two hosts was not compared with that of other hosts, because "
                                 "that needs a third.");
    }
    return notes;
}

}  // namespace rollcall::search
