#include "programs/fabric/search/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/part_names.hpp"

namespace rollcall::search {
namespace {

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

std::string rate_text(double rate) { return fmt::format("{:.3g}", rate); }

/// Writes a finding's text: the part and what is wrong with it, then what to do, and then the evidence.
class Explainer {
public:
    Explainer(const Fault& fault, const SearchContext& context)
        : fault_(fault), context_(context), names_(fault, context.fabric, context.ranks) {}

    std::string text() const {
        switch (fault_.conclusion) {
            case Conclusion::part: return fault_.symptom == Symptom::lost ? lost_host() : part();
            case Conclusion::link: return link();
            case Conclusion::either_end: return either_end();
            case Conclusion::host_or_uplink: return host_or_uplink();
            case Conclusion::common_cause: return common_cause();
            case Conclusion::inconclusive: return inconclusive();
            case Conclusion::no_peers:
                return fmt::format(
                    "the rails of {} could not be judged for speed. Add more hosts of the same kind, or give "
                    "--min-busbw. A comparison needs three working hosts with the same GPUs and NICs.",
                    names_.nodes());
            default: return untested();
        }
    }

private:
    std::string lost_host() const {
        return fmt::format(
            "{} was lost during the search: its processes ended or stopped answering. Drain the host, and check its "
            "system log and its network.",
            names_.nodes());
    }

    std::string part() const {
        if (!fault_.evidence.empty() && last_trial().observation.failed_end != Observation::FailedEnd::unknown) {
            return fmt::format("{} {} on its own, before it connected to a partner. {}{}", names_.parts(),
                               failure_verb(), action_for_part(), detail_without_partner());
        }
        const bool has_no_healthy_partner = fault_.scope == Scope::within_host && names_.is_whole_host();
        return fmt::format("{}. {} {}{}{}", parts_and_problem(), action_for_part(),
                           has_no_healthy_partner ? seen_in_rounds() : confirmation(), last_directions(),
                           detail_without_partner());
    }

    std::string link() const {
        const std::string_view action =
            blames_one_host(fault_) ? "Drain the host, and check the NVLink or PCIe path between the two."
                                    : "Check the switches and cables between them, and do not drain either end.";
        return fmt::format("the link between {} {}. {} Each end works with other partners. {}{}", names_.ends(),
                           problem(false), action, seen_in_rounds(), detail());
    }

    std::string either_end() const {
        std::string action = "Test both with more hosts before you drain either.";
        std::string_view cause = "no healthy partner was available to test them separately";
        if (blames_one_host(fault_)) action = action_for_part();
        if (fault_.scope == Scope::uplinks) action = "Check the uplink cables and ports of both switches.";
        if (fault_.scope == Scope::uplinks && fault_.symptom == Symptom::slow)
            cause = "there is no third switch to compare with. The uplinks may also be oversubscribed by design";
        return fmt::format("the path between {} {}. {} The search cannot tell which end is at fault, because {}. {}{}",
                           names_.ends(), problem(false), action, cause, seen_in_rounds(), detail());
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
        return fmt::format("{}. {} {}{}", parts_and_problem(), do_not_drain, action_for_common_cause(), detail());
    }

    std::string inconclusive() const {
        if (fault_.symptom == Symptom::under_limit) {
            return fmt::format(
                "{}. This may be noise, so do not drain any host for it. Lower --min-busbw, or use a larger --size. "
                "Measurements vary by {:.0f}%, and the limit is close to the usual rate.",
                parts_and_problem(), 100 * fault_.noise);
        }
        if (!fault_.evidence.empty()) {
            return fmt::format("the link between {} may be {}. Run the test again. No round was left to confirm it.",
                               names_.ends(), slowdown(false));
        }
        if (fault_.rate < fault_.expected * (1 - 3 * fault_.noise)) {
            return fmt::format(
                "{} may be {}. Run the test again, with more hosts if you can. Too few of the partners were known to "
                "be healthy, so the fault may be theirs.",
                names_.parts(), slowdown(names_.is_plural()));
        }
        return fmt::format(
            "{} could not be judged for speed, because measurements vary by {:.0f}%. Use a larger --size or -n, stop "
            "other work on the hosts, or raise --tolerance.",
            names_.parts(), 100 * fault_.noise);
    }

    std::string untested() const {
        if (context_.fabric.hosts.size() == 1 && fault_.scope == Scope::rails) {
            return fmt::format(
                "the rails of {} were not tested, because that needs a second host. Run the test on three or more "
                "hosts.",
                names_.nodes());
        }
        return fmt::format(
            "{} {} not tested, because no working partner was available. Fix any other findings or add hosts, and run "
            "the test again.",
            names_.parts(), names_.is_plural() ? "were" : "was");
    }

    std::string action_for_part() const {
        const bool is_about_speed = fault_.rate > 0;
        if (fault_.scope == Scope::uplinks) return "Check the uplink cables and ports of that switch.";
        if (fault_.scope == Scope::rails) {
            return fmt::format("Drain the host, and check {}{}.", is_about_speed ? "" : "dmesg for errors, and then ",
                               fault_.ports.size() > 1 ? "the NICs, their cables and their switch ports"
                                                       : "the NIC, its cable and its switch port");
        }
        if (names_.is_in_host_memory()) return "Drain the host, and check its load, its memory and dmesg.";
        return is_about_speed ? "Drain the host, and check its NVLink and PCIe links with preflight_test."
                              : fmt::format("Drain the host, and check {}, and dmesg for {} errors.",
                                            gpu_vendor.details_command, gpu_vendor.error_log_tag);
    }

    std::string action_for_common_cause() const {
        if (fault_.symptom == Symptom::under_limit)
            return "Check that the limit suits this hardware and --size, and then the switches and NCCL's settings.";
        const bool is_slow = fault_.symptom == Symptom::slow;
        if (is_slow && !fault_.evidence.empty() && fault_.scope != Scope::uplinks &&
            !names_.has_node(last_trial().experiment.a.node)) {
            return fmt::format(
                "Check the switches that they share.{} One other pair reached the higher rate, in {}.",
                context_.fabric.switches.empty() ? " If the fabric is oversubscribed, give --topology." : "", rounds());
        }
        if (is_slow && names_.node_count() == context_.fabric.hosts.size())
            return "Check the switches of that rail. If it is slower by design, leave its GPUs out of the test.";
        return "Check the switches, settings and software that they share.";
    }

    std::string parts_and_problem() const { return names_.parts() + ' ' + problem(names_.is_plural()); }

    /// What is wrong, starting with the verb.
    std::string problem(bool is_plural) const {
        const char* const is = is_plural ? "are" : "is";
        switch (fault_.symptom) {
            case Symptom::slow: return fmt::format("{} {}", is, slowdown(is_plural));
            case Symptom::under_limit:
                return fmt::format("{} under the limit of {} GB/s, at {} GB/s", is, rate_text(fault_.expected),
                                   rate_text(fault_.rate));
            case Symptom::flaky:
                return fmt::format("{} flaky: some transfers {}, and others passed", is, failure_verb());
            case Symptom::corrupt: return "delivered corrupt data";
            default: return std::string(failure_verb());
        }
    }

    std::string slowdown(bool is_plural) const {
        std::string_view others = is_plural ? "their peers" : "its peers";
        if (fault_.conclusion == Conclusion::common_cause) others = "the fastest";
        return fmt::format("{:.0f}% slower than {}: {} GB/s, against {}", 100 * (1 - fault_.rate / fault_.expected),
                           others, rate_text(fault_.rate), rate_text(fault_.expected));
    }

    /// Null if the fault has no evidence.
    const Trial* worst_trial() const {
        const Trial* worst = nullptr;
        for (const int index : fault_.evidence) {
            const Trial& trial = context_.trials[index];
            if (worst == nullptr || trial.observation.outcome > worst->observation.outcome) worst = &trial;
        }
        return worst;
    }

    std::string_view failure_verb() const {
        const Trial* const worst = worst_trial();
        const Outcome outcome = worst == nullptr ? Outcome::failed : worst->observation.outcome;
        return outcome == Outcome::corrupt ? "delivered corrupt data" : outcome == Outcome::hung ? "hung" : "failed";
    }

    std::string detail() const {
        const Trial* const worst = worst_trial();
        if (worst == nullptr || worst->observation.detail.empty()) return "";
        return fmt::format(" Detail: {}.", worst->observation.detail);
    }

    /// The same, with "its partner" in place of the healthy rank. The stored experiment keeps that rank's number.
    std::string detail_without_partner() const {
        const Trial* const worst = worst_trial();
        if (worst == nullptr) return "";
        const auto& [a, b] = worst->experiment;
        if (is_in_fault(a) == is_in_fault(b)) return detail();
        const Port& partner = is_in_fault(a) ? b : a;
        const std::string name = fmt::format("rank {}", context_.ranks[partner.node][partner.rail].rank);
        std::string text = detail();
        for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
            const char next = text[at + name.size()];
            if (next < '0' || next > '9') text.replace(at, name.size(), "its partner");
        }
        return text;
    }

    const Trial& last_trial() const { return context_.trials[fault_.evidence.back()]; }
    bool is_in_fault(const Port& port) const { return std::ranges::binary_search(fault_.ports, port); }

    std::string rounds() const {
        std::set<int> numbers;
        for (const int trial : fault_.evidence) numbers.insert(context_.trials[trial].round);
        return numbered("round", numbers);
    }

    std::string seen_in_rounds() const { return fmt::format("This was seen in {}.", rounds()); }

    /// The partners are counted and not named, so that a search of the output for a host finds only its own faults.
    std::string confirmation() const {
        if (fault_.scope == Scope::uplinks) {
            return fmt::format(
                "This was seen in {} with other switches. Traffic that stays under this switch is healthy.", rounds());
        }
        std::set<Port> partners;
        for (const int trial : fault_.evidence) {
            const auto& [a, b] = context_.trials[trial].experiment;
            partners.insert(is_in_fault(a) ? b : a);
        }
        return fmt::format("This was seen in {} with {}, which worked normally with others.", rounds(),
                           count_of(partners.size(), "partner"));
    }

    std::string last_directions() const {
        if (fault_.symptom != Symptom::slow || fault_.scope == Scope::uplinks) return "";
        const Trial& trial = last_trial();
        const Observation& seen = trial.observation;
        const bool is_a = is_in_fault(trial.experiment.a);
        return fmt::format(" In round {}, {} sent at {} GB/s and received at {} GB/s.", trial.round,
                           fault_.ports.size() > 1 ? "one of them" : "it", rate_text(is_a ? seen.a_to_b : seen.b_to_a),
                           rate_text(is_a ? seen.b_to_a : seen.a_to_b));
    }

    const Fault& fault_;
    const SearchContext& context_;
    PartNames names_;
};

}  // namespace

Finding explain(const Fault& fault, const SearchContext& context) {
    Finding finding{.kind = verdict_for(fault.symptom), .text = Explainer(fault, context).text()};
    if (!blames_one_host(fault)) return finding;
    const Port& first = fault.ports.front();
    finding.host = context.fabric.hosts[first.node].name;
    if (fault.ports.size() == 1) finding.rank = context.ranks[first.node][first.rail].rank;
    return finding;
}

}  // namespace rollcall::search
