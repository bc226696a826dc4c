#include "programs/fabric/search/part_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall::search {

std::string numbered(std::string_view noun, const std::set<int>& numbers) {
    const char* const plural = noun.ends_with('s') ? "es" : "s";
    return fmt::format("{}{} {}", noun, numbers.size() > 1 ? plural : "",
                       fold_ranges({numbers.begin(), numbers.end()}));
}

PartNames::PartNames(const Fault& fault, const Fabric& fabric, const std::vector<std::vector<Rank>>& ranks)
    : fault_(fault), fabric_(fabric), ranks_(ranks) {
    for (const Port& port : fault.ports) rails_[port.node].insert(port.rail);
}

bool PartNames::is_plural() const {
    if (rails_.size() == 2 || (rails_.size() > 2 && fault_.scope == Scope::uplinks)) return true;
    const auto is_on_first_rail = [&](const Port& port) { return port.rail == fault_.ports.front().rail; };
    if (rails_.size() > 2) return !std::ranges::all_of(fault_.ports, is_on_first_rail);
    return fault_.ports.size() > 1 && fault_.scope != Scope::uplinks &&
           (fault_.scope != Scope::rails || !is_whole_host());
}

std::string PartNames::nodes() const {
    std::vector<std::string> names;
    names.reserve(rails_.size());
    for (const auto& [node, rails] : rails_) names.push_back(node_name(node));
    return fault_.scope == Scope::uplinks ? list_of(names) : name_hosts(names);
}

std::string PartNames::parts() const {
    std::vector<std::string> names;
    std::set<int> all_rails;
    for (const auto& [node, rails] : rails_) {
        if (rails_.size() <= 2) names.push_back(parts_of(node, rails));
        all_rails.insert(rails.begin(), rails.end());
    }
    if (!names.empty()) return list_of(names);
    if (fault_.scope == Scope::uplinks)
        return fmt::format("the uplinks of {} ({})", nodes(), numbered("rail", all_rails));
    return fmt::format("{} on {}", numbered(unit(), all_rails), nodes());
}

std::string PartNames::ends() const {
    if (rails_.size() > 1 || fault_.ports.size() != 2) return parts();
    const auto [a, b] = std::pair(fault_.ports[0], fault_.ports[1]);
    return parts_of(a.node, {a.rail}) + " and " + parts_of(b.node, {b.rail});
}

std::string_view PartNames::unit() const {
    if (fault_.scope != Scope::within_host) return "rail";
    return is_in_host_memory() ? "process" : "GPU";
}

const std::string& PartNames::node_name(int node) const {
    return fault_.scope == Scope::uplinks ? fabric_.switches[node].name : fabric_.hosts[node].name;
}

bool PartNames::has_every_rail(int node, const std::set<int>& rails) const {
    return fault_.scope != Scope::uplinks && std::ssize(rails) == fabric_.hosts[node].rails;
}

std::string PartNames::parts_of(int node, const std::set<int>& rails) const {
    if (fault_.scope == Scope::uplinks)
        return fmt::format("the uplink of {} ({})", node_name(node), numbered("rail", rails));
    std::set<int> ranks;
    for (const int rail : rails) ranks.insert(ranks_[node][rail].rank);
    const std::string& pci = ranks_[node][*rails.begin()].pci;
    const std::string ids = numbered("rank", ranks) + (rails.size() == 1 && !pci.empty() ? ", GPU at " + pci : "");
    if (!has_every_rail(node, rails) || fault_.scope == Scope::within_host)
        return fmt::format("{} on {} ({})", numbered(unit(), rails), node_name(node), ids);
    return fmt::format("host {} ({}{})", node_name(node), rails.size() > 1 ? "every rail, " : "", ids);
}

}  // namespace rollcall::search
