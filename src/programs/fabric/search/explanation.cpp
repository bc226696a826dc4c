#include "programs/fabric/search/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "programs/fabric/search/advice.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/evidence_text.hpp"
#include "programs/fabric/search/fault_summary.hpp"

namespace rollcall::search {
namespace {

/// Writes a finding's text: the part and what is wrong with it, then what to do, and then the evidence.
class Explainer {
public:
    Explainer(const Fault& fault, const SearchContext& context)
        : fault_(fault), context_(context), names_(fault, context.fabric, context.ranks), evidence_(fault, context) {}

    std::string text() const {
        switch (fault_.conclusion) {
            case Conclusion::part: return fault_.symptom == Symptom::lost ? describe_lost_host(names_.nodes()) : part();
            case Conclusion::link: return link();
            case Conclusion::either_end: return either_end();
            case Conclusion::host_or_uplink: return host_or_uplink();
            case Conclusion::common_cause: return common_cause();
            case Conclusion::inconclusive: return inconclusive();
            case Conclusion::no_peers: return no_peers();
            default: return untested();
        }
    }

    rollcall::Diagnosis diagnosis() const {
        if (lacks_nvlink_access(fault_, context_.fabric))
            return part_fault("cannot use NVLink between hosts", "check its IMEX service and channel");
        std::string_view where = fault_.scope == Scope::nvlink ? "over NVLink between hosts" : "between hosts";
        if (fault_.scope == Scope::within_host) where = "within the host";
        rollcall::Diagnosis found = diagnose_symptom(fault_.symptom, where, fault_.rate, fault_.expected);
        if (!blames_one_host(fault_)) return found;
        found.cause = rollcall::Diagnosis::faulty_part;
        if (fault_.symptom == Symptom::lost) return found;
        if (fault_.scope == Scope::rails) {
            found.next_step = names_.is_part_of_shared_nic() ? "check the PCIe path to its NIC"
                                                             : "check the NIC, its cable and switch port";
        } else if (fault_.rate > 0 && !names_.is_in_host_memory()) {
            found.next_step = "check its links with preflight_test";
        }
        return found;
    }

private:
    std::string no_peers() const {
        if (fault_.scope == Scope::nvlink) {
            return fmt::format(
                "NVLink between {} could not be judged for speed. Add more hosts of the same kind, or use several GPUs "
                "on each.",
                names_.nodes());
        }
        return fmt::format(
            "the rails of {} could not be judged for speed. Add more hosts of the same kind, or give "
            "--min-busbw. A comparison needs three working hosts with the same GPUs and NICs.",
            names_.nodes());
    }

    std::string part() const {
        if (lacks_nvlink_access(fault_, context_.fabric)) {
            return fmt::format("host {} cannot use NVLink between hosts, because {}. Drain the host until then.",
                               names_.nodes(), context_.fabric.hosts[fault_.ports.front().node].nvlink_problem);
        }
        if (has_failed_alone(fault_, context_.trials)) {
            return fmt::format("{} {} on {} own, before {} connected to a partner{}. {}{}", names_.parts(),
                               evidence_.failure_verb(), names_.is_plural() ? "their" : "its",
                               names_.is_plural() ? "they" : "it", over_nvlink(), action_for_part(),
                               evidence_.detail_without_partner());
        }
        const bool has_no_healthy_partner = fault_.scope == Scope::within_host && names_.is_whole_host();
        return fmt::format("{}. {}{} {}{}{}{}{}", parts_and_problem(), action_for_part(),
                           fault_.reference == Reference::fastest
                               ? " Many hosts are slow, so first look for a setting that they share."
                               : "",
                           has_no_healthy_partner ? seen_in_rounds() : evidence_.confirmation(),
                           evidence_.last_directions(), evidence_.line_rate(), evidence_.unusual_distance(),
                           evidence_.detail_without_partner());
    }

    std::string link() const {
        const std::string_view action =
            blames_one_host(fault_) ? "Drain the host, and check the NVLink or PCIe path between the two."
            : fault_.scope == Scope::nvlink
                ? "Check the NVSwitches between them, and do not drain either end."
                : "Check the switches and cables between them, and do not drain either end.";
        return fmt::format("the link between {} {}. {}{} Each end works with other partners. {}{}", names_.ends(),
                           problem(false), action, topology(), seen_in_rounds(), detail());
    }

    std::string either_end() const {
        std::string action = "Test both with more hosts before you drain either.";
        std::string_view cause = "no healthy partner was available to test them separately";
        if (fault_.reference == Reference::line_rate) action += ' ' + advice_for_common_cause(fault_, names_, context_);
        if (blames_one_host(fault_)) action = action_for_part();
        if (fault_.scope == Scope::uplinks) action = "Check the uplink cables and ports of both switches.";
        if (fault_.scope == Scope::uplinks && fault_.symptom == Symptom::slow)
            cause = "there is no third switch to compare with. The uplinks may also be oversubscribed by design";
        return fmt::format(
            "the path between {} {}. {} The search cannot tell which end is at fault, because {}. {}{}{}",
            names_.ends(), problem(false), action, cause, seen_in_rounds(), evidence_.line_rate(), detail());
    }

    std::string host_or_uplink() const {
        const int leaf = context_.fabric.hosts[fault_.ports.front().node].leaf;
        const std::string path = leaf < 0 ? "the switches on the way, which the topology file does not list"
                                          : fmt::format("the uplink of {}{}", context_.fabric.switches[leaf].name,
                                                        names_.node_count() > 1 ? " and that switch itself" : "");
        return fmt::format(
            "{}. Before you drain a host, check {}. The fault may be there, because no other host did better on the "
            "same path. {}{}",
            parts_and_problem(), path, seen_in_rounds(), detail());
    }

    std::string common_cause() const {
        constexpr std::string_view do_not_drain = "This has a common cause, so do not drain any host for it.";
        if (fault_.symptom == Symptom::lost) {
            return fmt::format(
                "{} of the {} hosts were lost during the search: {}. {} Check the launcher's log, and the network of "
                "the hosts that are left.",
                names_.node_count(), context_.fabric.hosts.size(), names_.nodes(), do_not_drain);
        }
        if (blames_one_host(fault_)) {
            return fmt::format("{}. {} No pair among them works. {}{}", parts_and_problem(), action_for_part(),
                               seen_in_rounds(), detail());
        }
        return fmt::format("{}. {} {}{}{}{}", parts_and_problem(), do_not_drain,
                           advice_for_common_cause(fault_, names_, context_),
                           fault_.reference == Reference::fastest
                               ? fmt::format(" One other pair reached the higher rate, in {}.", evidence_.rounds())
                               : "",
                           evidence_.line_rate(), detail());
    }

    std::string inconclusive() const {
        if (fault_.symptom == Symptom::under_limit) {
            return fmt::format(
                "{}. This may be noise, so do not drain any host for it. Lower --min-busbw, or use a larger --size.{} "
                "Measurements vary by {:.0f}%, and the limit is close to the usual rate.",
                parts_and_problem(), topology(), 100 * fault_.noise);
        }
        if (fault_.reference == Reference::fastest) {
            return fmt::format(
                "{} could not be judged for speed{}. Fix the other findings, and run the test again. Too few partners "
                "were fast enough to test both sending and receiving.",
                names_.parts(), over_nvlink());
        }
        if (!fault_.evidence.empty()) {
            return fmt::format("the link between {} may be {}. Run the test again.{} No round was left to confirm it.",
                               names_.ends(), slowdown(false), topology());
        }
        if (fault_.rate < fault_.expected * (1 - 3 * fault_.noise)) {
            return fmt::format(
                "{} may be {}. Run the test again, with more hosts if you can.{} Too few of the partners were known to "
                "be healthy, so the fault may be theirs.",
                names_.parts(), slowdown(names_.is_plural()), topology());
        }
        return fmt::format(
            "{} could not be judged for speed{}, because measurements vary by {:.0f}%. Use a larger --size or -n, stop "
            "other work on the hosts, or raise --tolerance.{}",
            names_.parts(), over_nvlink(), 100 * fault_.noise, topology());
    }

    std::string untested() const {
        if (context_.fabric.hosts.size() == 1 && fault_.scope == Scope::rails) {
            return fmt::format(
                "the rails of {} were not tested, because that needs a second host. Run the test on three or more "
                "hosts.",
                names_.nodes());
        }
        return fmt::format(
            "{} {} not tested{}, because no working partner was available. Fix any other findings or add hosts, and "
            "run the test again.",
            names_.parts(), names_.is_plural() ? "were" : "was", over_nvlink());
    }

    std::string action_for_part() const { return advice_for_part(fault_, names_); }
    std::string topology() const { return advice_for_unknown_paths(fault_, context_); }
    std::string seen_in_rounds() const { return fmt::format("This was seen in {}.", evidence_.rounds()); }
    std::string detail() const { return evidence_.detail(); }
    std::string_view over_nvlink() const { return fault_.scope == Scope::nvlink ? " over NVLink between hosts" : ""; }

    std::string parts_and_problem() const { return names_.parts() + ' ' + problem(names_.is_plural()); }

    /// What is wrong, starting with the verb.
    std::string problem(bool is_plural) const {
        const char* const is = is_plural ? "are" : "is";
        if (fault_.reference == Reference::line_rate) {
            return fmt::format(
                "{} under half of {}: {} GB/s, against {}", is,
                fault_.scope == Scope::nvlink ? "the rate within a host, over NVLink between hosts" : "the line rate",
                rate_text(fault_.rate), rate_text(fault_.expected));
        }
        switch (fault_.symptom) {
            case Symptom::slow: return fmt::format("{} {}", is, slowdown(is_plural));
            case Symptom::under_limit:
                return fmt::format("{} under the limit of {} GB/s, at {} GB/s", is, rate_text(fault_.expected),
                                   rate_text(fault_.rate));
            case Symptom::flaky:
                return fmt::format("{} flaky{}: some transfers {}, and others passed", is, over_nvlink(),
                                   evidence_.failure_verb());
            case Symptom::corrupt: return fmt::format("delivered corrupt data{}", over_nvlink());
            default: return fmt::format("{}{}", evidence_.failure_verb(), over_nvlink());
        }
    }

    std::string slowdown(bool is_plural) const {
        constexpr std::array directions{"", " when sending", " when receiving"};
        std::string_view others = is_plural ? "their peers" : "its peers";
        if (fault_.conclusion == Conclusion::common_cause || fault_.reference == Reference::fastest)
            others = "the fastest";
        return fmt::format("{:.0f}% slower than {}{}{}: {} GB/s, against {}", 100 * (1 - fault_.rate / fault_.expected),
                           others, directions.at(static_cast<int>(fault_.direction)), over_nvlink(),
                           rate_text(fault_.rate), rate_text(fault_.expected));
    }

    const Fault& fault_;
    const SearchContext& context_;
    PartNames names_;
    EvidenceText evidence_;
};

}  // namespace

Verdict verdict_for(Symptom symptom) {
    switch (symptom) {
        case Symptom::none: return Verdict::incomplete;
        case Symptom::failed: return Verdict::error;
        case Symptom::hung:
        case Symptom::lost: return Verdict::hung;
        case Symptom::corrupt: return Verdict::corrupt;
        default: return Verdict::slow;
    }
}

std::string_view name_of(Symptom symptom) {
    constexpr std::array names{"", "slow", "under the limit", "flaky", "failed", "hung", "corrupt", "lost"};
    return names.at(static_cast<std::size_t>(symptom));
}

rollcall::Diagnosis diagnose_symptom(Symptom symptom, std::string_view where, double rate, double expected) {
    if (symptom == Symptom::none)
        return unknown_cause("the fabric search could not judge it", "test it with more hosts");
    if (symptom == Symptom::lost)
        return unknown_cause("lost during the search", "check its system log and its network");
    std::string what(symptom == Symptom::corrupt ? "wrong data" : name_of(symptom));
    const bool is_compared = symptom == Symptom::slow && expected > 0;
    if (is_compared) what = fmt::format("{:.0f}% slower", std::min(99.0, 100 * (1 - rate / expected)));
    const rollcall::Diagnosis found = unknown_cause(fmt::format("{} {}", what, where), "look for errors in dmesg");
    return rate > 0 ? with_figure(found, rate, "GB/s", is_compared ? expected : -1) : found;
}

std::string describe_lost_host(const std::string& host) {
    return host +
           " was lost during the search: its processes ended or stopped answering. Drain the host, and check its "
           "system log and its network.";
}

Finding explain(const Fault& fault, const SearchContext& context) {
    const Explainer explainer(fault, context);
    Finding finding{.kind = verdict_for(fault.symptom), .text = explainer.text(), .diagnosis = explainer.diagnosis()};
    if (!blames_one_host(fault)) return finding;
    const Port& first = fault.ports.front();
    finding.host = context.fabric.hosts[first.node].name;
    if (fault.ports.size() == 1 && !lacks_nvlink_access(fault, context.fabric))
        finding.rank = context.ranks[first.node][first.rail].rank;
    blame_parts(fault, context, finding);
    return finding;
}

}  // namespace rollcall::search
