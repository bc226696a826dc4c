#include "report/terminal/host_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/host_checks.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "report/model/inventory.hpp"

namespace rollcall {
namespace {

/// The most lines for the values of one key, and for the groups of hosts.
constexpr std::size_t max_host_lines = 16;

/// The facts whose keys start with `prefix`, which is removed from them.
std::vector<Fact> facts_under(const RunRecord& record, std::string_view prefix) {
    std::vector<Fact> facts;
    for (const Fact& fact : record.facts) {
        if (fact.key.starts_with(prefix)) facts.push_back({fact.host, fact.key.substr(prefix.size()), fact.value});
    }
    return facts;
}

/// The hosts that have one value of a key.
struct HostsWithValue {
    std::string value;
    std::set<std::string> hosts;  ///< empty when every host has the value
};

void add_key_lines(const std::string& key, std::vector<HostsWithValue> values, std::vector<std::string>& lines) {
    if (values.size() > max_host_lines) {
        HostsWithValue rest{"and " + count_of(values.size() - max_host_lines, "more value")};
        for (std::size_t nth = max_host_lines; nth < values.size(); ++nth) rest.hosts.merge(values[nth].hosts);
        values.resize(max_host_lines);
        values.push_back(std::move(rest));
    }
    for (const auto& [value, hosts] : values) {
        lines.push_back(
            fmt::format("  {:15} {}{}", key, value,
                        hosts.empty() ? "" : fmt::format(" (on {})", fold_hosts({hosts.begin(), hosts.end()}))));
    }
}

/// In the order of the record, where a check's failures come first.
void add_fact_lines(const std::vector<Fact>& facts, std::vector<std::string>& lines) {
    std::vector<std::string> keys;
    std::map<std::string, std::vector<HostsWithValue>> values_of;
    std::map<std::pair<std::string, std::string>, std::size_t> index_of;
    for (const Fact& fact : facts) {
        std::vector<HostsWithValue>& values = values_of[fact.key];
        if (values.empty()) keys.push_back(fact.key);
        const auto [entry, is_new] = index_of.try_emplace({fact.key, fact.value}, values.size());
        if (is_new) values.push_back({fact.value});
        if (!fact.host.empty()) values[entry->second].hosts.insert(fact.host);
    }
    for (const std::string& key : keys) add_key_lines(key, std::move(values_of[key]), lines);
}

void add_group_lines(const std::vector<Fact>& inventory, std::vector<std::string>& lines) {
    const std::vector<reports::HostGroup> groups = reports::inventory_of({.facts = inventory});
    if (groups.size() < 2) return;
    lines.emplace_back("Hosts grouped by hardware and settings");
    std::vector<std::string> rest;
    for (std::size_t nth = 0; nth < groups.size(); ++nth) {
        const reports::HostGroup& group = groups[nth];
        if (nth >= max_host_lines) {
            rest.insert(rest.end(), group.hosts.begin(), group.hosts.end());
            continue;
        }
        const bool is_only_outlier = group.hosts.size() == 1 && groups.size() == 2 && groups[0].hosts.size() > 1;
        lines.push_back(fmt::format("  {}{}{}{}", fold_hosts(group.hosts),
                                    is_only_outlier ? ", the only host that differs" : "",
                                    group.differences.empty() ? "" : ": ", fmt::join(group.differences, "; ")));
    }
    if (rest.empty()) return;
    lines.push_back(fmt::format("  {}: {}", fold_hosts(rest), count_of(groups.size() - max_host_lines, "more group")));
}

}  // namespace

std::vector<std::string> host_check_lines(const RunRecord& record) {
    const std::vector<Fact> checks = facts_under(record, check_prefix);
    if (checks.empty()) return {};
    const std::vector<Fact> inventory = facts_under(record, inventory_prefix);
    std::vector<std::string> lines{"", "Inventory"};
    add_fact_lines(inventory, lines);
    add_group_lines(inventory, lines);
    lines.emplace_back("Checks");
    add_fact_lines(checks, lines);
    if (!record.ranks.empty()) lines.emplace_back();
    return lines;
}

}  // namespace rollcall
