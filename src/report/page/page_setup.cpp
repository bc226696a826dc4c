#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/host_names.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_host_groups = 32;
constexpr std::size_t max_devices = 64;
constexpr std::size_t max_values_of_a_key = 16;
constexpr std::size_t max_settings = 300;

using RunIds = std::vector<std::string>;

std::string runs_text(const Report& report, const RunIds& ids) {
    return ids.size() == report.details.size() ? "all runs shown" : list_of(ids, 3);
}

Table hosts_table(const std::vector<HostGroup>& groups) {
    Table table{.headers = {{"Hosts"}, number_cell("Count"), {"Ranks on each"}, {"Compared with the other hosts"}}};
    for (const HostGroup& kind : groups) {
        Cell status{groups.size() == 1 ? "all the same" : "most common", "", "quiet"};
        if (kind.is_minority || (groups.size() > 1 && !groups[1].is_minority)) {
            status = {kind.is_minority ? "differs from most" : "differs", list_of(kind.differences), "warn"};
        }
        table.rows.push_back({{{.text = fold_hosts(kind.hosts), .tone = "code"},
                               number_cell(figure_text(static_cast<double>(kind.hosts.size()))),
                               {kind.devices},
                               status}});
    }
    cut_table(table, max_host_groups, "line");
    return table;
}

std::vector<const Finding*> findings_of_runs(const Report& report, const RunIds& ids) {
    std::vector<const Finding*> findings;
    for (const RunSummary& run : report.runs) {
        if (std::ranges::count(ids, run.run_id) == 0) continue;
        for (const Finding& finding : run.findings) findings.push_back(&finding);
    }
    return findings;
}

/// A vendor asks for the UUID of the GPU that a finding names, so those GPUs come first.
Table devices_table(const RunDetail& detail, const std::vector<const Finding*>& findings) {
    std::set<int> named_ranks;
    std::set<std::string> named_hosts;
    for (const Finding* finding : findings) {
        named_ranks.insert(finding->rank);
        named_hosts.insert(finding->host);
    }
    std::vector<Rank> ranks = detail.ranks;
    std::erase_if(ranks, [](const Rank& rank) { return rank.device < 0; });
    Table table{.title = "GPUs",
                .headers = {number_cell("Rank"), {"Host"}, number_cell("Device"), {"Model"}, {"PCI"}, {"UUID"}},
                .is_collapsed = true};
    if (ranks.size() > max_devices) {
        table.remark = "GPUs that a finding names come first.";
        std::ranges::stable_partition(ranks, [&](const Rank& rank) { return named_hosts.contains(rank.host); });
        std::ranges::stable_partition(ranks, [&](const Rank& rank) { return named_ranks.contains(rank.rank); });
    }
    for (const Rank& rank : ranks) {
        table.rows.push_back({{number_cell(std::to_string(rank.rank)),
                               {rank.host},
                               number_cell(std::to_string(rank.device)),
                               {rank.model},
                               {.text = rank.pci, .tone = "code"},
                               {.text = rank.uuid, .tone = "code"}}});
    }
    cut_table(table, max_devices, "GPU");
    return table;
}

bool has_same_hardware(const RunDetail& one, const RunDetail& other) {
    const auto identity = [](const Rank& rank) { return std::tie(rank.host, rank.device, rank.pci, rank.uuid); };
    return one.inventory == other.inventory && one.parts == other.parts &&
           std::ranges::equal(one.ranks, other.ranks, {}, identity, identity);
}

constexpr const char* topics[] = {"Tags", "Transport", "Versions and set-up", "Environment"};

std::size_t topic_of(const std::string& key) {
    if (key.starts_with(Fact::tag_prefix)) return 0;
    if (key.starts_with("transport.")) return 1;
    return key == to_lower(key) ? 2 : 3;
}

struct SettingUse {
    std::string value;
    std::string hosts;
    RunIds runs;
};

std::map<std::string, std::vector<SettingUse>> uses_by_key(const Report& report) {
    std::map<std::string, std::vector<SettingUse>> uses_of;
    std::map<std::tuple<std::string, std::string, std::string>, std::size_t> index_of;
    for (const RunDetail& detail : report.details) {
        std::vector<Setting> settings = detail.settings;
        if (!detail.run.version.empty()) settings.push_back({"program_version", detail.run.version});
        if (detail.run.iterations > 0) {
            settings.push_back({"iterations", std::to_string(detail.run.iterations)});
            settings.push_back({"warmups", std::to_string(detail.run.warmups)});
        }
        for (const Setting& setting : settings) {
            const std::string hosts = fold_hosts(setting.hosts);
            std::vector<SettingUse>& uses = uses_of[setting.key];
            const auto [entry, is_new] = index_of.try_emplace({setting.key, setting.value, hosts}, uses.size());
            if (is_new) uses.push_back({setting.value, hosts});
            uses[entry->second].runs.push_back(detail.run.run_id);
        }
    }
    return uses_of;
}

}  // namespace

Section inventory_section(const Report& report) {
    std::vector<std::pair<const RunDetail*, RunIds>> setups;
    RunIds without;
    for (const RunDetail& detail : report.details) {
        if (detail.is_condensed) continue;
        if (detail.inventory.empty()) {
            without.push_back(detail.run.run_id);
            continue;
        }
        auto same =
            std::ranges::find_if(setups, [&](const auto& each) { return has_same_hardware(*each.first, detail); });
        if (same == setups.end()) same = setups.insert(same, {&detail, {}});
        same->second.push_back(detail.run.run_id);
    }
    Section section{"Inventory", "inventory"};
    if (!without.empty()) section.remark = fmt::format("No hosts were recorded for {}.", list_of(without, 3));
    for (const auto& [detail, ids] : setups) {
        Card card{.tables = {hosts_table(detail->inventory)}};
        if (report.details.size() > 1) card.subtitle = "In " + runs_text(report, ids);
        const std::vector<const Finding*> findings = findings_of_runs(report, ids);
        if (Table gpus = devices_table(*detail, findings); !gpus.rows.empty()) card.tables.push_back(std::move(gpus));
        std::ranges::move(parts_tables(*detail, findings), std::back_inserter(card.tables));
        section.cards.push_back(std::move(card));
    }
    return section;
}

Section settings_section(const Report& report) {
    const bool names_runs = report.details.size() > 1;
    std::vector<Table> tables;
    for (const char* const topic : topics) {
        tables.push_back({.title = topic, .headers = {{"Name"}, {"Value"}, {"Hosts"}}});
        if (names_runs) tables.back().headers.push_back({"Runs"});
    }
    tables.back().is_collapsed = true;
    for (const auto& [key, uses] : uses_by_key(report)) {
        Table& table = tables[topic_of(key)];
        const Cell name{.text = topic_of(key) <= 1 ? key.substr(key.find('.') + 1) : key, .tone = "code"};
        for (std::size_t nth = 0; nth < std::min(uses.size(), max_values_of_a_key); ++nth) {
            const SettingUse& use = uses[nth];
            table.rows.push_back({{name, {use.value}, use.hosts.empty() ? Cell{"all", "", "quiet"} : Cell{use.hosts}}});
            if (names_runs) table.rows.back().cells.push_back({runs_text(report, use.runs), "", "quiet"});
        }
        if (uses.size() <= max_values_of_a_key) continue;
        add_sentence(table.remark, fmt::format("This table shows {} of {} of {}.", max_values_of_a_key,
                                               amount_text(uses.size(), "value"), key));
    }
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    for (Table& table : tables) cut_table(table, max_settings, "line");
    Section section{"Settings", "settings"};
    if (!tables.empty()) section.cards = {{.tables = tables}};
    return section;
}

}  // namespace rollcall::reports
