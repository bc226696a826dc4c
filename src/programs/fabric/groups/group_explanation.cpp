#include "programs/fabric/groups/group_explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/fabric/search/explanation.hpp"
#include "programs/fabric/search/part_names.hpp"

namespace rollcall::search {
namespace {

std::string names_of(const auto& hosts, const Fabric& fabric) {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const int host : hosts) names.push_back(fabric.hosts[host].name);
    return name_hosts(names);
}

/// Writes a finding's text: the part and what is wrong with it, then what to do, and then the evidence.
class GroupExplainer {
public:
    GroupExplainer(const GroupFault& fault, const GroupContext& context)
        : fault_(fault), context_(context), parts_{.scope = Scope::rails, .ports = fault.ports} {
        for (const Port& port : fault.ports) hosts_.insert(port.node);
        if (!blames_one_host(fault) || !may_be_in_nics()) parts_.scope = Scope::within_host;
    }

    std::string text() const {
        if (fault_.symptom == Symptom::lost) return lost_hosts();
        switch (fault_.conclusion) {
            case GroupConclusion::part: return part();
            case GroupConclusion::one_of: return one_of();
            case GroupConclusion::not_repeated: return not_repeated();
            case GroupConclusion::large_groups: return large_groups();
            case GroupConclusion::common_cause: return common_cause();
            case GroupConclusion::inconclusive: return inconclusive();
            default:
                return fmt::format(
                    "{} did not complete the collectives with other hosts, because no working group was available. Fix "
                    "any other findings or add hosts, and run the test again.",
                    hosts());
        }
    }

    std::string reason() const {
        if (fault_.symptom == Symptom::lost) return "lost";
        return fmt::format("{}{} in {}", is_whole_host() ? "" : names().in_short() + ' ', name_of(fault_.symptom),
                           collectives());
    }

    rollcall::Diagnosis diagnosis() const {
        const std::string where =
            fault_.collectives.size() > 2 && !never_connected() ? "the collectives" : collectives();
        rollcall::Diagnosis found = diagnose_symptom(fault_.symptom, "in " + where, fault_.rate, fault_.expected);
        if (!blames_one_host(fault_)) return found;
        found.cause = rollcall::Diagnosis::faulty_part;
        if (fault_.symptom == Symptom::slow) found.next_step = "check its links with preflight_test";
        if (parts_.scope == Scope::rails) found.next_step = "check dmesg, the NIC and its cable";
        return found;
    }

    void blame_parts(Finding& finding) const {
        if (is_whole_host()) return finding.blame(finding.host);
        if (!names().are_shared_nics()) {
            for (const Port& port : fault_.ports)
                finding.blame(finding.host, fmt::format("rank={}", context_.ranks[port.node][port.rail].rank));
        }
        for (const std::string& nic : names().nics()) finding.blame(finding.host, nic);
    }

private:
    bool is_whole_host() const { return std::ssize(fault_.ports) == context_.fabric.hosts[*hosts_.begin()].rails; }
    PartNames names() const { return {parts_, context_.fabric, context_.ranks}; }

    /// Whether a group within the host's NVLink clique showed the fault. Such a group uses no NIC.
    bool is_over_nvlink() const {
        const std::string& clique = context_.fabric.hosts[*hosts_.begin()].clique;
        const auto is_in_clique = [&](const Port& port) { return context_.fabric.hosts[port.node].clique == clique; };
        return !clique.empty() && std::ranges::any_of(fault_.evidence, [&](int trial) {
            return std::ranges::all_of(context_.trials[trial].experiment.members, is_in_clique);
        });
    }

    /// Whether the rails' NICs are known, carried the data, and have not worked for other rails.
    bool may_be_in_nics() const {
        if (fault_.is_within_host || fault_.collectives.empty() || is_whole_host() || is_over_nvlink()) return false;
        return !names().nics().empty() && !names().is_part_of_shared_nic();
    }

    std::string lost_hosts() const {
        if (blames_one_host(fault_)) return describe_lost_host(hosts());
        return fmt::format(
            "{} of the {} hosts were lost during the search: {}. This has a common cause, so do not drain any host for "
            "it. Check the launcher's log, and the network of the hosts that are left.",
            hosts_.size(), context_.fabric.hosts.size(), hosts());
    }

    // The partners are not named, so that a search of the output for a host finds only its own faults.
    std::string part() const {
        const std::string name = is_whole_host() ? "host " + hosts() : names().parts();
        std::string text = fmt::format("{} {}. Drain the host, and check {}. This was seen in {}", name,
                                       problem(!is_whole_host() && names().is_plural()), what_to_check(), rounds());
        if (!fault_.is_within_host) text += ", with partners that worked normally in other groups";
        if (fault_.failing_hosts > 0) {
            text += fmt::format(". It shows in a group of {} hosts, and not in a group of {}", fault_.failing_hosts,
                                std::max(2, fault_.passing_hosts));
        }
        if (!is_whole_host() && !fault_.collectives.empty())
            text += names().is_plural() ? ". Groups without these parts worked" : ". Groups without this part worked";
        if (parts_.scope == Scope::rails && !names().are_shared_nics())
            text += ". The search cannot tell whether the fault is in a GPU or in its NIC";
        return text + '.' + detail();
    }

    std::string one_of() const {
        if (hosts_.size() == 1) {
            return fmt::format(
                "host {} {}. Test it again with more hosts before you drain it. The search could not confirm that the "
                "fault is in this host. This was seen in {}.{}",
                hosts(), problem(false), rounds(), detail());
        }
        return fmt::format(
            "{} {}. Test them with more hosts before you drain any, and check the switches between them. The search "
            "could not tell which host or path is at fault. This was seen in {}.{}",
            groups(), problem(false), rounds(), detail());
    }

    std::string not_repeated() const {
        return fmt::format(
            "{} {}, and worked when it was tested again. Check dmesg there and run the test again, but do not drain a "
            "host for this alone. The fault did not repeat, so the search could not find its cause. This was seen in "
            "{}.{}",
            hosts_.size() == 1 ? "host " + hosts() : groups(), problem(false), rounds(), detail());
    }

    std::string large_groups() const {
        const bool is_all = fault_.failing_hosts == std::ssize(context_.fabric.hosts);
        return fmt::format(
            "a group of {} hosts {}, although groups of {} work. Do not drain any host for this. Check the switches, "
            "and the settings and software that the hosts share. {} The smallest group that showed it was {}. This was "
            "seen in {}.{}",
            fault_.failing_hosts, problem(false), fault_.passing_hosts,
            is_all ? "Only a test with more hosts can show whether one of them is the cause."
                   : "No group of that size worked.",
            hosts(), rounds(), detail());
    }

    std::string common_cause() const {
        return fmt::format(
            "{} {}. This has a common cause, so do not drain any host for it. Check the {} that they share. This was "
            "seen in {}.{}",
            hosts(), problem(true), fault_.is_within_host ? "settings and software" : "switches, settings and software",
            rounds(), detail());
    }

    std::string inconclusive() const {
        return fmt::format(
            "{} may be slow in {}. Run the test again, with more hosts or a larger --size if you can. Too few rounds "
            "were left to confirm it. The rate was {:.3g} GB/s, against {:.3g}, in {}.",
            hosts(), collectives(), fault_.rate, fault_.expected, rounds());
    }

    /// What is wrong, starting with the verb.
    std::string problem(bool is_plural) const {
        const char* const verb = fault_.symptom == Symptom::hung ? "hung" : "failed";
        if (fault_.collectives.empty()) return fmt::format("{} before connecting to a group", verb);
        std::string_view where = blames_one_host(fault_) ? " with other hosts" : "";
        if (fault_.is_within_host) where = hosts_.size() == 1 ? " within the host" : " within each host";
        if (fault_.symptom == Symptom::slow) {
            return fmt::format("{} {} {:.0f}% slower{}: {:.3g} GB/s, against {:.3g} in {} groups",
                               is_plural ? "make" : "makes", collectives(),
                               std::min(99.0, 100 * (1 - fault_.rate / fault_.expected)), where, fault_.rate,
                               fault_.expected, fault_.is_compared_with_small_groups ? "small" : "comparable");
        }
        if (fault_.symptom == Symptom::corrupt) return fmt::format("gave corrupt data in {}{}", collectives(), where);
        if (never_connected()) return fmt::format("{} while connecting for the collectives{}", verb, where);
        return fmt::format("{} in {}{}", verb, collectives(), where);
    }

    std::string what_to_check() const {
        const std::string_view nics = names().nics().size() > 1 ? "the NICs, their cables and their switch ports"
                                                                : "the NIC, its cable and its switch port";
        if (names().are_shared_nics()) return std::string(nics);
        const bool is_slow = fault_.symptom == Symptom::slow;
        std::string own =
            fmt::format("{}, and dmesg for {} errors", gpu_vendor.details_command, gpu_vendor.error_log_tag);
        if (is_slow) own = "its clocks and its NVLink and PCIe links with preflight_test";
        if (is_in_host_memory()) own = "its load, its memory and dmesg";
        if (fault_.is_within_host || fault_.collectives.empty()) return own;
        if (is_over_nvlink()) return own + ". Then check the NVSwitch ports that its NVLinks lead to";
        if (parts_.scope == Scope::rails) return fmt::format("{}. Then check {}", own, nics);
        if (is_whole_host()) return own + ". Then check its NICs and its network settings";
        const bool are_nics_known = !context_.fabric.hosts[*hosts_.begin()].nics.empty();
        return own + (are_nics_known ? ". Then check its PCIe path to the NIC" : ". Then check the nearest NIC");
    }

    bool is_in_host_memory() const { return context_.ranks[*hosts_.begin()].front().device < 0; }
    std::string hosts() const { return names_of(hosts_, context_.fabric); }

    std::string groups() const {
        const auto has_all = [&](int t) { return context_.trials[t].experiment.members.size() == fault_.ports.size(); };
        return (std::ranges::any_of(fault_.evidence, has_all) ? "the group of " : "more than one group among ") +
               hosts();
    }

    bool never_connected() const {
        return std::ranges::all_of(fault_.evidence,
                                   [&](int t) { return context_.trials[t].observation.failed_to_connect; });
    }

    std::string collectives() const {
        if (fault_.collectives.empty() || never_connected()) return "connecting";
        std::vector<std::string> words;
        words.reserve(fault_.collectives.size());
        for (const GroupCollective collective : fault_.collectives) words.emplace_back(name_of(collective));
        return list_of(words);
    }

    std::string rounds() const {
        std::set<int> numbers;
        for (const int trial : fault_.evidence) numbers.insert(context_.trials[trial].round);
        return numbered("round", numbers);
    }

    /// From the last result with the fault's symptom. A result that a cleared partner has reported is skipped,
    /// because it may name that partner.
    std::string detail() const {
        const auto is_outside = [&](const Port& port) { return !std::ranges::binary_search(fault_.ports, port); };
        std::string found;
        for (const int trial : fault_.evidence) {
            for (const CollectiveResult& result : context_.trials[trial].observation.results) {
                const bool names_another = result.detail.find("rank ") != std::string::npos &&
                                           std::ranges::any_of(result.reporters, is_outside);
                if (result.outcome > Outcome::measured && symptom_of(result.outcome) == fault_.symptom &&
                    !result.detail.empty() && !names_another)
                    found = fmt::format(" Detail: {}.", result.detail);
            }
        }
        return found;
    }

    const GroupFault& fault_;
    const GroupContext& context_;
    Fault parts_;  ///< the ports, as rails if their NICs may be at fault, and else as GPUs
    std::set<int> hosts_;
};

}  // namespace

Finding explain(const GroupFault& fault, const GroupContext& context) {
    const GroupExplainer explainer(fault, context);
    Finding finding{.kind = verdict_for(fault.symptom), .text = explainer.text(), .diagnosis = explainer.diagnosis()};
    if (!blames_one_host(fault)) return finding;
    const Port& first = fault.ports.front();
    finding.host = context.fabric.hosts[first.node].name;
    if (fault.ports.size() == 1) finding.rank = context.ranks[first.node][first.rail].rank;
    explainer.blame_parts(finding);
    return finding;
}

std::string reason_for(const GroupFault& fault, const GroupContext& context) {
    return GroupExplainer(fault, context).reason();
}

std::vector<std::string> notes_of(const GroupDiagnosis& diagnosis, const Fabric& fabric) {
    std::vector<std::string> notes;
    if (!diagnosis.hosts_without_peers.empty()) {
        const bool is_all = diagnosis.hosts_without_peers.size() == diagnosis.good_hosts.size();
        notes.push_back(
            fmt::format("collectives between hosts were verified, but not judged for speed{}. A comparison needs three "
                        "working hosts of one kind, under one switch and in one NVLink clique.",
                        is_all ? "" : " on " + names_of(diagnosis.hosts_without_peers, fabric)));
    }
    if (diagnosis.unseen_slowdown > 0) {
        notes.push_back(
            fmt::format("the rates of some collectives vary so much that a group could be {:.0f}% slow and still pass. "
                        "Use a larger --size, or stop other work on the hosts.",
                        100 * diagnosis.unseen_slowdown));
    }
    return notes;
}

}  // namespace rollcall::search
