#include "login/matrix/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/host_names.hpp"
#include "core/text.hpp"
#include "judge/faults.hpp"

namespace rollcall::matrix {
namespace {

/// A slow group or wrong data does not stop a run, so all its groups have their results.
bool ran_to_its_end(const RunRecord& record) {
    const auto is_a_result = [](Verdict verdict) {
        return verdict == Verdict::pass || verdict == Verdict::slow || verdict == Verdict::corrupt;
    };
    return is_a_result(record.run.verdict) && std::ranges::all_of(record.findings, is_a_result, &Finding::kind);
}

/// By the hosts' names in the cluster.
std::map<std::string, std::string> statuses_in(const RunRecord& record, const Survey& survey) {
    std::map<std::string, std::string> statuses;
    for (const HostResult& result : host_results_of(record))
        statuses[result.host] = statuses[result.node_name()] = result.status;
    for (const HostReport& host : survey.hosts) {
        if (const auto own = statuses.find(host.hostname); own != statuses.end())
            statuses.emplace(host.name, own->second);
    }
    return statuses;
}

}  // namespace

void add_coverage(RunRecord& record, const PlacedCase& placed, const std::vector<std::string>& hosts,
                  const Survey& survey) {
    Coverage coverage{.waiting = placed.waiting, .suspects = placed.suspects};
    std::map<std::string, std::string> statuses = statuses_in(record, survey);
    const bool has_ended = ran_to_its_end(record);
    std::set<std::string_view> covered;
    for (const HostSpec& host : placed.cluster.hosts) {
        const std::string& status = statuses[host.name];
        if (has_ended || status == HostResult::good || status == HostResult::bad) covered.insert(host.name);
        if (record.run.verdict != Verdict::pass && status != HostResult::good) coverage.suspects.push_back(host.name);
    }
    std::ranges::copy_if(hosts, std::back_inserter(coverage.uncovered),
                         [&](const std::string& host) { return !covered.contains(host); });
    std::ranges::move(coverage_facts(coverage), std::back_inserter(record.facts));
}

std::string describe_groups(const PlacedCase& placed) {
    if (!placed.new_hosts.empty()) return ", for " + name_hosts(placed.new_hosts);
    return placed.groups > 1 ? fmt::format(", in {} groups side by side", placed.groups) : "";
}

std::string uncompared_groups_warning(const Matrix& matrix, const Cluster& cluster) {
    const std::ptrdiff_t hosts = std::ssize(cluster.hosts);
    std::vector<std::string> layouts;
    for (const Case& each : matrix.cases) {
        const std::ptrdiff_t nodes = each.rank_layout.nodes;
        const bool is_unjudged = each.planned.bytes > 0 && each.planned.min_busbw == 0 && !each.tunes();
        if (is_unjudged && nodes < hosts && 2 * nodes > hosts && std::ranges::count(layouts, each.planned.layout) == 0)
            layouts.push_back(each.planned.layout);
    }
    if (layouts.empty()) return "";
    return fmt::format(
        "the groups of {} {} are not compared, because {} hosts make only one group at a time. To judge their speed, "
        "give each test a min_busbw.",
        layouts.size() == 1 ? "the layout" : "the layouts", list_of(layouts), hosts);
}

}  // namespace rollcall::matrix
