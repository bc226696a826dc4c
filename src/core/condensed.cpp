#include "core/condensed.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/blamed_parts.hpp"
#include "core/fabric_record.hpp"
#include "core/node_names.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::set<std::string> hosts_in_findings(const RunRecord& record) {
    std::set<std::string> hosts;
    std::set<int> ranks;
    for (const Finding& finding : record.findings) {
        hosts.insert(finding.host);
        ranks.insert(finding.rank);
        for (const std::string& part : split_text(finding.blamed, ' ')) hosts.insert(part.substr(0, part.rfind('/')));
    }
    for (const Rank& rank : record.ranks) {
        if (ranks.contains(rank.rank)) hosts.insert(rank.host);
    }
    hosts.erase("");
    return hosts;
}

/// The command that repeats a fault names healthy hosts of the same model, and fabric_test may list a host as bad that
/// no finding names alone.
void add_hosts_for_faults(const RunRecord& record, std::set<std::string>& hosts) {
    if (record.findings.empty()) return;
    for (const HostStatus& status : host_statuses_in(record)) {
        if (!status.is_good) hosts.insert(status.host);
    }
    std::map<std::string_view, std::size_t> partners_by_model;
    for (const Rank& rank : record.ranks) {
        std::size_t& partners = partners_by_model[rank.model];
        if (partners < max_partner_hosts && hosts.insert(rank.host).second) ++partners;
    }
}

void keep_blamed_parts(RunRecord& record, const std::set<std::string>& hosts) {
    std::set<std::pair<std::string, std::string>> blamed;
    for (const Finding& finding : record.findings) {
        for (const Part& part : finding.parts) blamed.emplace(part.host, part.name);
    }
    std::erase_if(record.parts, [&](const Part& part) {
        return part.kind == Part::host_kind ? !hosts.contains(part.host) : !blamed.contains({part.host, part.name});
    });
}

}  // namespace

RunRecord condensed(RunRecord record, const std::string& whole_file) {
    if (is_condensed(record)) return record;
    identify_blamed_parts(record);
    std::set<std::string> hosts = hosts_in_findings(record);
    keep_blamed_parts(record, hosts);
    add_hosts_for_faults(record, hosts);

    std::set<std::string> models;
    std::vector<Rank> ranks;
    for (Rank& rank : record.ranks) {
        if (models.insert(rank.model).second || hosts.contains(rank.host)) ranks.push_back(std::move(rank));
    }
    std::erase_if(record.facts, [&](const Fact& fact) {
        return !fact.host.empty() && !(hosts.contains(fact.host) && (is_search_result(fact) || is_node_name(fact)));
    });
    record.facts.push_back({"", condensed_key, whole_file});
    for (Row& row : record.rows) {
        row.rank_times_us = std::vector<double>();
        row.iteration_times_us = std::vector<double>();
        row.groups = std::vector<GroupRow>();
    }
    std::erase_if(record.replay_rows, [](const ReplayRow& row) { return !row.members.empty(); });
    // The lists that were cut are copied, so that the result does not keep their memory.
    return {.run = std::move(record.run),
            .ranks = std::move(ranks),
            .facts = record.facts,
            .rows = std::move(record.rows),
            .findings = std::move(record.findings),
            .communicators = std::move(record.communicators),
            .parts = record.parts,
            .gpu_events = std::move(record.gpu_events),
            .host_results = std::move(record.host_results),
            .replay_rows = record.replay_rows,
            .tuning_rows = std::move(record.tuning_rows)};
}

bool is_condensed(const RunRecord& record) { return whole_file_of(record).has_value(); }

std::optional<std::string> whole_file_of(const RunRecord& record) {
    const auto fact = std::ranges::find(record.facts, condensed_key, &Fact::key);
    return fact == record.facts.end() ? std::nullopt : std::optional(fact->value);
}

}  // namespace rollcall
