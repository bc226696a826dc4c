#include "programs/fabric/search/entrants.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace rollcall::locate {
namespace {

/// Numbers keys from 0, as they first come.
template <class Key>
class Numbering {
public:
    int operator()(const Key& key) { return numbers_.try_emplace(key, numbers_.size()).first->second; }

private:
    std::map<Key, int> numbers_;
};

}  // namespace

std::vector<int> kinds_of(const Fabric& fabric) {
    Numbering<std::pair<std::string_view, int>> number;
    std::vector<int> kinds;
    kinds.reserve(fabric.hosts.size());
    for (const Host& host : fabric.hosts) kinds.push_back(number({host.kind, host.rails}));
    return kinds;
}

std::vector<Entrant> entrants_within(const Fabric& fabric) {
    const std::vector<int> kinds = kinds_of(fabric);
    std::vector<Entrant> entrants;
    for (int host = 0; host < std::ssize(fabric.hosts); ++host) {
        const int rails = fabric.hosts[host].rails;
        for (int rail = 0; rails > 1 && rail < rails; ++rail)
            entrants.push_back({{host, rail}, kinds[host], host, host, host});
    }
    return entrants;
}

std::vector<Entrant> entrants_on_rails(const Fabric& fabric, bool all_pairs) {
    const std::vector<int> kinds = kinds_of(fabric);
    int most_rails = 0;
    for (const Host& host : fabric.hosts) most_rails = std::max(most_rails, host.rails);
    Numbering<Pair> neighbourhood;
    std::vector<Entrant> entrants;
    for (int host = 0; host < std::ssize(fabric.hosts); ++host) {
        const int near = all_pairs ? 0 : neighbourhood({kinds[host], fabric.hosts[host].leaf});
        for (int rail = 0; rail < fabric.hosts[host].rails; ++rail)
            entrants.push_back(
                {{host, rail}, kinds[host], rail, kinds[host] * most_rails + rail, near * most_rails + rail});
    }
    return entrants;
}

std::vector<int> switches_above(const Fabric& fabric, int host) {
    std::vector<int> path;
    for (int above = fabric.hosts[host].leaf; above >= 0; above = fabric.switches[above].parent) path.push_back(above);
    return path;
}

int deepest_tier(const Fabric& fabric) {
    int deepest = -1;
    for (int host = 0; host < std::ssize(fabric.hosts); ++host)
        deepest = std::max(deepest, static_cast<int>(switches_above(fabric, host).size()) - 1);
    return deepest;
}

Tier tier_at(const Fabric& fabric, int depth, const std::function<bool(const Port&)>& is_sound) {
    const std::vector<int> kinds = kinds_of(fabric);
    // By parent, kind and rail; then by switch.
    std::map<std::tuple<int, int, int>, std::map<int, std::vector<int>>> families;
    for (int host = 0; host < std::ssize(fabric.hosts); ++host) {
        const std::vector<int> path = switches_above(fabric, host);
        if (depth >= std::ssize(path)) continue;
        const int own = path[path.size() - 1 - depth];
        for (int rail = 0; rail < fabric.hosts[host].rails; ++rail) {
            if (is_sound({host, rail})) families[{fabric.switches[own].parent, kinds[host], rail}][own].push_back(host);
        }
    }
    std::erase_if(families, [](const auto& family) { return family.second.size() < 2; });

    std::map<int, int> widths;  // by kind
    for (const auto& [key, siblings] : families) {
        for (const auto& [own, hosts] : siblings) {
            int& width = widths.try_emplace(std::get<1>(key), hosts.size()).first->second;
            width = std::min(width, static_cast<int>(hosts.size()));
        }
    }
    Tier tier;
    int family = 0;
    for (auto& [key, siblings] : families) {
        const auto [parent, kind, rail] = key;
        for (auto& [own, hosts] : siblings) {
            tier.entrants.push_back({{own, rail}, kind, family, family, family});
            tier.hosts.push_back(std::move(hosts));
            tier.widths.push_back(widths[kind]);
        }
        ++family;
    }
    return tier;
}

}  // namespace rollcall::locate
