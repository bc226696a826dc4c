#include "programs/fabric/search/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "programs/fabric/search/diagnosis.hpp"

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

std::string numbered(std::string_view noun, std::vector<int> numbers) {
    std::ranges::sort(numbers);
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    const bool is_plural = numbers.size() > 1;
    return fmt::format("{}{} {}", noun,
                       !is_plural            ? ""
                       : noun.ends_with('s') ? "es"
                                             : "s",
                       fold_ranges(std::move(numbers)));
}

class Explainer {
public:
    Explainer(const Fault& fault, const SearchContext& context) : fault_(fault), context_(context) {
        for (const Port& port : fault.ports) rails_[port.node].push_back(port.rail);
    }

    std::string text() const {
        switch (fault_.conclusion) {
            case Conclusion::part: return fault_.symptom == Symptom::lost ? loss() : part();
            case Conclusion::link: return link();
            case Conclusion::either_end: return either_end();
            case Conclusion::host_or_uplink: return host_or_uplink();
            case Conclusion::common_cause: return common_cause();
            case Conclusion::inconclusive: return inconclusive();
            case Conclusion::no_peers:
                return fmt::format(
                    "Cannot tell whether the rails of {} are as fast as they should be: a comparison takes three "
                    "working hosts of one kind. Add hosts, or give --min-busbw.",
                    nodes());
            default: return untested();
        }
    }

private:
    std::string loss() const {
        return fmt::format("{} was lost during the search: its processes ended or stopped answering.", nodes());
    }

    std::string part() const {
        const bool is_own =
            !fault_.evidence.empty() && last().observation.failed_end != Observation::FailedEnd::unknown;
        if (is_own)
            return fmt::format("{} {} by itself, before any exchange{}.", everybody(), failure_verb(), detail());
        const bool is_whole_inside = fault_.scope == Scope::within_host && is_whole(*rails_.begin());
        return fmt::format("{}: {}. {}{}", everybody(), symptom(),
                           is_whole_inside ? "Seen in " + rounds() + "." : confirmation(), last_directions());
    }

    std::string link() const {
        return fmt::format("The link between {}: {}. Each end works with others. Seen in {}.", ends(), symptom(),
                           rounds());
    }

    std::string either_end() const {
        const std::string_view cause = fault_.scope == Scope::uplinks && fault_.symptom == Symptom::slow
                                           ? "no third switch is beside them, and they may be oversubscribed by design"
                                           : "no sound partner told them apart";
        return fmt::format("Between {}: {}. Cannot tell which end is at fault: {}. Seen in {}.", ends(), symptom(),
                           cause, rounds());
    }

    std::string host_or_uplink() const {
        const int leaf = context_.fabric.hosts[rails_.begin()->first].leaf;
        const std::string path = leaf < 0 ? "switches that the topology does not show"
                                          : fmt::format("the uplink of {}{}", context_.fabric.switches[leaf].name,
                                                        rails_.size() > 1 ? ", or that switch" : "");
        return fmt::format(
            "{}, or {}: {}. Cannot tell which, as no other host is known to do better on the same path. Seen in {}.",
            everybody(), path, symptom(), rounds());
    }

    std::string common_cause() const {
        if (fault_.symptom == Symptom::lost) {
            return fmt::format(
                "A common cause, so nobody is to be drained: {} of the {} hosts were lost during the search ({}). "
                "Look at the launcher's log, and at the network of the hosts that are left.",
                rails_.size(), context_.fabric.hosts.size(), nodes());
        }
        if (blames_one_host(fault_))
            return fmt::format("{}: {}. No pair among them works. Seen in {}.", everybody(), symptom(), rounds());
        std::string advice = "Look at what they share: switches, settings and software.";
        if (fault_.symptom == Symptom::under_limit) advice = "Check the limit, the size, and what they share.";
        if (fault_.symptom == Symptom::slow && rails_.size() == context_.fabric.hosts.size())
            advice = "Look at that rail's switches. If the hosts are built so, leave those GPUs out.";
        if (fault_.symptom == Symptom::slow && !fault_.evidence.empty() && !is_named(last().experiment.a.node))
            advice = fmt::format(
                "{} and {} reach the higher figure.{}", host_name(last().experiment.a.node),
                host_name(last().experiment.b.node),
                context_.fabric.switches.empty() ? " If the fabric is oversubscribed, give --topology." : "");
        return fmt::format("A common cause, so nobody is to be drained: on {}, {}. {}", everybody(), symptom(), advice);
    }

    std::string inconclusive() const {
        if (fault_.symptom == Symptom::under_limit) {
            return fmt::format(
                "{}: {}. Cannot tell that from chance, so nobody is to be drained: measurements scatter by {:.0f}%, "
                "and the limit is close to the usual rate. Lower --min-busbw, or use a larger --size.",
                everybody(), symptom(), 100 * fault_.noise);
        }
        if (!fault_.evidence.empty()) {
            return fmt::format(
                "Cannot tell whether the link between {} is slow: it gave {}, and no round was left to "
                "confirm that. Run again.",
                ends(), figures());
        }
        if (fault_.rate < fault_.expected * (1 - 3 * fault_.noise)) {
            return fmt::format(
                "Cannot tell whether the fault lies in {}: the pairs gave {}, but too few had a partner known to be "
                "sound. "
                "Run again, with more hosts if you can.",
                everybody(), figures());
        }
        return fmt::format(
            "Cannot tell the speed of {} well enough: measurements scatter by {:.0f}%. Use a larger --size or more "
            "iterations, quieten the hosts, or raise --tolerance.",
            everybody(), 100 * fault_.noise);
    }

    std::string untested() const {
        if (context_.fabric.hosts.size() == 1 && fault_.scope == Scope::rails)
            return fmt::format("Not covered: the rails of {}, which need a second host.", nodes());
        return fmt::format("Not covered: {}, for want of a working partner.", everybody());
    }

    std::string symptom() const {
        switch (fault_.symptom) {
            case Symptom::slow: return "slow, at " + figures();
            case Symptom::under_limit:
                return fmt::format("{} GB/s is under the limit of {}", rate_text(fault_.rate),
                                   rate_text(fault_.expected));
            case Symptom::flaky: return fmt::format("flaky, as it {} and also passed{}", failure_verb(), detail());
            case Symptom::corrupt: return "corrupt data" + detail();
            default: return std::string(failure_verb()) + detail();
        }
    }

    std::string figures() const {
        return fmt::format("{} GB/s against {} for {}, {:.0f}% less", rate_text(fault_.rate),
                           rate_text(fault_.expected),
                           fault_.conclusion == Conclusion::common_cause ? "the best" : "its peers",
                           100 * (1 - fault_.rate / fault_.expected));
    }

    const Observation* worst() const {
        const Observation* found = nullptr;
        for (const int trial : fault_.evidence) {
            const Observation& seen = context_.trials[trial].observation;
            if (found == nullptr || seen.outcome > found->outcome) found = &seen;
        }
        return found;
    }

    std::string_view failure_verb() const {
        const Outcome outcome = worst() == nullptr ? Outcome::failed : worst()->outcome;
        return outcome == Outcome::corrupt ? "gave corrupt data" : outcome == Outcome::hung ? "hung" : "failed";
    }

    std::string detail() const {
        return worst() == nullptr || worst()->detail.empty() ? "" : " (" + worst()->detail + ")";
    }

    const Trial& last() const { return context_.trials[fault_.evidence.back()]; }

    std::string rounds() const {
        std::vector<int> numbers;
        numbers.reserve(fault_.evidence.size());
        for (const int trial : fault_.evidence) numbers.push_back(context_.trials[trial].round);
        return numbered("round", std::move(numbers));
    }

    bool is_accused(const Port& port) const { return std::ranges::binary_search(fault_.ports, port); }
    bool is_named(int node) const { return fault_.scope == Scope::uplinks || rails_.contains(node); }

    std::string confirmation() const {
        if (fault_.scope == Scope::uplinks)
            return fmt::format(
                "The hosts behind it are sound among themselves. Confirmed against other switches in {}.", rounds());
        std::set<std::string> partners;
        for (const int trial : fault_.evidence) {
            const auto& [a, b] = context_.trials[trial].experiment;
            const Port& other = is_accused(a) ? b : a;
            partners.insert(fault_.scope == Scope::within_host ? numbered(unit(), {other.rail})
                                                               : host_name(other.node));
        }
        return fmt::format("Confirmed in {} with {}, which are sound with others.", rounds(),
                           list_of({partners.begin(), partners.end()}, 4));
    }

    std::string last_directions() const {
        if (fault_.symptom != Symptom::slow || fault_.scope == Scope::uplinks) return "";
        const Observation& seen = last().observation;
        const bool is_a = is_accused(last().experiment.a);
        return fmt::format(" In the last, it sent at {} GB/s and received at {}.",
                           rate_text(is_a ? seen.a_to_b : seen.b_to_a), rate_text(is_a ? seen.b_to_a : seen.a_to_b));
    }

    std::string_view unit() const {
        if (fault_.scope != Scope::within_host) return "rail";
        return context_.ranks[rails_.begin()->first].front().device < 0 ? "process" : "GPU";
    }

    const std::string& host_name(int host) const { return context_.fabric.hosts[host].name; }
    const std::string& node_name(int node) const {
        return fault_.scope == Scope::uplinks ? context_.fabric.switches[node].name : host_name(node);
    }

    bool is_whole(const std::pair<const int, std::vector<int>>& node) const {
        return fault_.scope != Scope::uplinks && std::ssize(node.second) == context_.fabric.hosts[node.first].rails;
    }

    /// `rail 3 (rank 11 on node02, 0000:5d:00.0)`.
    std::string name_of_rails(int node, const std::vector<int>& rails) const {
        if (fault_.scope == Scope::uplinks)
            return fmt::format("the uplink of {} ({})", node_name(node), numbered("rail", rails));
        std::vector<int> ranks;
        ranks.reserve(rails.size());
        for (const int rail : rails) ranks.push_back(context_.ranks[node][rail].rank);
        const std::string& pci = context_.ranks[node][rails.front()].pci;
        const std::string where = fmt::format("{} on {}{}", numbered("rank", ranks), host_name(node),
                                              rails.size() == 1 && !pci.empty() ? ", " + pci : "");
        if (!is_whole({node, rails}) || fault_.scope == Scope::within_host)
            return fmt::format("{} ({})", numbered(unit(), rails), where);
        return fmt::format("host {} ({}{})", host_name(node), rails.size() > 1 ? "every rail, " : "", where);
    }

    std::string nodes() const {
        std::vector<std::string> names;
        names.reserve(rails_.size());
        for (const auto& [node, rails] : rails_) names.push_back(node_name(node));
        return list_of(names);
    }

    std::string ends() const {
        if (rails_.size() > 1 || fault_.ports.size() != 2) return everybody();
        const auto [a, b] = std::pair(fault_.ports[0], fault_.ports[1]);
        return name_of_rails(a.node, {a.rail}) + " and " + name_of_rails(b.node, {b.rail});
    }

    std::string everybody() const {
        std::vector<std::string> names;
        std::vector<int> all_rails;
        for (const auto& [node, rails] : rails_) {
            if (rails_.size() <= 2) names.push_back(name_of_rails(node, rails));
            all_rails.insert(all_rails.end(), rails.begin(), rails.end());
        }
        if (!names.empty()) return list_of(names);
        return fmt::format("{} of {}{}", numbered(unit(), std::move(all_rails)),
                           fault_.scope == Scope::uplinks ? "the uplinks of " : "", nodes());
    }

    const Fault& fault_;
    const SearchContext& context_;
    std::map<int, std::vector<int>> rails_;  ///< by node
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
