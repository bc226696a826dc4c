#include "report/model/inventory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/fabric_record.hpp"
#include "core/fact_keys.hpp"
#include "core/node_names.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"

namespace rollcall::reports {
namespace {

using ValuesByKey = std::map<std::string, std::set<std::string>>;

/// Each process has its own `binding.N` key. They get one key here, so that hosts can be compared.
std::string shared_key(const Fact& fact) { return fact.key.starts_with("binding.") ? "binding" : fact.key; }

struct HostTraits {
    std::map<std::string, int> devices;
    ValuesByKey settings;

    bool operator<(const HostTraits& other) const {
        return std::tie(devices, settings) < std::tie(other.devices, other.settings);
    }
};

void drop_per_host_settings(std::map<std::string, HostTraits>& traits_of) {
    std::map<std::string, std::set<std::set<std::string>>> variants;
    for (const auto& [host, traits] : traits_of) {
        for (const auto& [key, values] : traits.settings) variants[key].insert(values);
    }
    for (auto& [host, traits] : traits_of) {
        std::erase_if(traits.settings, [&](const auto& setting) {
            const std::size_t count = variants[setting.first].size();
            return count > 2 && 4 * count > 3 * traits_of.size();
        });
    }
}

std::string describe_devices(const std::map<std::string, int>& devices) {
    std::vector<std::string> parts;
    parts.reserve(devices.size());
    for (const auto& [model, count] : devices) {
        parts.push_back(fmt::format("{} × {}", count, model.empty() ? "unknown device" : model));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<std::string> differences_between(const ValuesByKey& own, const ValuesByKey& usual) {
    std::vector<std::string> differences;
    for (const auto& [key, values] : own) {
        const auto other = usual.find(key);
        if (other != usual.end() && other->second == values) continue;
        differences.push_back(fmt::format("{} is {}", key, list_of({values.begin(), values.end()})));
        if (other == usual.end()) continue;
        differences.back() += ", not " + list_of({other->second.begin(), other->second.end()});
    }
    for (const auto& [key, values] : usual) {
        if (!own.contains(key)) differences.push_back(key + " is not set");
    }
    return differences;
}

}  // namespace

std::vector<HostGroup> inventory_of(const RunRecord& record) {
    std::map<std::string, HostTraits> traits_of;
    for (const Rank& rank : record.ranks) ++traits_of[rank.host].devices[rank.model];
    for (const Fact& fact : record.facts) {
        if (fact.host.empty() || fact.key == Fact::note_key || is_search_result(fact) || is_node_name(fact)) continue;
        traits_of[fact.host].settings[shared_key(fact)].insert(fact.value);
    }
    drop_per_host_settings(traits_of);

    std::map<HostTraits, std::vector<std::string>> hosts_with;
    for (const auto& [host, traits] : traits_of) hosts_with[traits].push_back(host);
    const auto usual = std::ranges::max_element(hosts_with, {}, [](const auto& group) { return group.second.size(); });
    std::vector<HostGroup> groups;
    groups.reserve(hosts_with.size());
    for (const auto& [traits, hosts] : hosts_with) {
        groups.push_back({hosts, describe_devices(traits.devices),
                          differences_between(traits.settings, usual->first.settings),
                          hosts.size() < usual->second.size()});
    }
    std::ranges::stable_sort(groups, std::greater{}, [](const HostGroup& group) { return group.hosts.size(); });
    return groups;
}

std::vector<Setting> settings_of(const RunRecord& record) {
    std::map<std::pair<std::string, std::string>, std::set<std::string>> hosts_with;
    for (const Fact& fact : record.facts) {
        const bool is_note =
            fact.key == Fact::note_key || fact.key == closing_note_key || fact.key == baseline_note_key;
        if (is_note || is_search_result(fact) || is_node_name(fact) || fact.key == slow_group_key) continue;
        hosts_with[{shared_key(fact), fact.value}].insert(fact.host);
    }
    std::vector<Setting> settings;
    for (auto& [setting, hosts] : hosts_with) {
        if (hosts.contains("")) hosts.clear();
        settings.push_back({setting.first, setting.second, {hosts.begin(), hosts.end()}});
    }
    std::ranges::stable_sort(settings, {}, [](const Setting& setting) {
        return std::tuple(std::string_view(setting.key), !setting.hosts.empty(), -std::ssize(setting.hosts));
    });
    return settings;
}

}  // namespace rollcall::reports
