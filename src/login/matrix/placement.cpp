#include "login/matrix/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "core/version.hpp"

namespace rollcall::matrix {
namespace {

/// A matrix ignores the hosts' slots, which may count CPU cores.
PlacedCase placed_on(Cluster cluster, const Matrix& matrix, const Case& each) {
    for (HostSpec& host : cluster.hosts) host.slots = 0;
    return {.cluster = std::move(cluster),
            .job = {.test = each.program,
                    .flags = each.flags,
                    .tags = {{"matrix", matrix.name}},
                    .gpus = each.rank_layout.gpus,
                    .ranks_per_host = each.rank_layout.ranks_per_node,
                    .variables = each.variables}};
}

/// The largest GPU count of any host, so that a host that has lost a GPU does not lower the expected count.
int all_gpus(const Cluster& cluster, const Survey& survey) {
    std::set<std::string_view> names;
    for (const HostSpec& host : cluster.hosts) names.insert(host.name);
    std::size_t most = 0;
    for (const HostReport& host : survey.hosts) {
        if (names.contains(host.name)) most = std::max(most, host.gpu_models.size());
    }
    return static_cast<int>(most);
}

}  // namespace

PlacedCase place_case(const Matrix& matrix, const Case& each, const Cluster& cluster, const Survey& survey) {
    PlacedCase placed = placed_on(cluster, matrix, each);
    TestJob& job = placed.job;
    job.tags["layout"] = each.planned.layout;
    job.tags["case"] = describe(each.planned);
    if (!each.planned.variant.empty()) job.tags["variant"] = each.planned.variant;

    std::vector<HostSpec>& hosts = placed.cluster.hosts;
    if (each.rank_layout.nodes > std::ssize(hosts)) {
        placed.problem = fmt::format(
            "this case needs {}, but the matrix has only {}. Name more hosts, or lower `nodes` in its layout.",
            count_of(each.rank_layout.nodes, "host"), hosts.size());
        return placed;
    }
    if (each.rank_layout.nodes != RankLayout::all) hosts.resize(each.rank_layout.nodes);
    if (job.ranks_per_host == RankLayout::all) job.ranks_per_host = all_gpus(placed.cluster, survey);
    placed.ranks = job.ranks_per_host * static_cast<int>(hosts.size());
    if (placed.ranks > 0) job.flags.insert(job.flags.begin(), {"--expect-ranks", std::to_string(placed.ranks)});
    return placed;
}

PlacedCase place_preflight(const Matrix& matrix, const Cluster& cluster) {
    return placed_on(cluster, matrix, matrix.preflight);
}

RunRecord unstarted_record(const PlacedCase& placed) {
    RunRecord record{.run = {.run_id = new_run_id(),
                             .test = placed.job.test,
                             .started = utc_now(),
                             .finished = utc_now(),
                             .verdict = Verdict::error,
                             .program = placed.job.test + "_test",
                             .version = std::string(version())},
                     .findings = {{Verdict::error, -1, "", placed.problem}}};
    for (const auto& [key, value] : placed.job.tags) record.facts.push_back({"", Fact::tag_prefix + key, value});
    return record;
}

void fail_unless_as_planned(RunRecord& record, const Case& each, const PlacedCase& placed) {
    Run& run = record.run;
    if (run.verdict != Verdict::pass && run.verdict != Verdict::slow) return;
    const auto fail = [&](const std::string& text) {
        record.findings.push_back({Verdict::error, -1, "", text});
        run.verdict = Verdict::error;
    };
    const std::size_t hosts = placed.cluster.hosts.size();
    if (std::cmp_not_equal(run.hosts, hosts)) {
        fail(fmt::format("the test ran on {}, not {}. Name each host only once.", count_of(run.hosts, "host"), hosts));
    } else if (placed.ranks > 0 && run.ranks != placed.ranks) {
        fail(fmt::format("the test ran on {}, not {}. Check that each host has all its GPUs.",
                         count_of(run.ranks, "rank"), placed.ranks));
    }
    if (each.planned.bytes == 0) return;
    if (record.rows.empty() || run.max_bytes != each.planned.bytes || run.min_busbw != each.planned.min_busbw) {
        fail("the test did not use the size or the limit that the matrix gives. Check the case's flags.");
    }
}

std::set<std::string> faulty_hosts(const std::vector<Finding>& findings, const Cluster& cluster, const Survey& survey) {
    std::set<std::string> named;
    for (const Finding& finding : findings) {
        if (!finding.host.empty()) named.insert(finding.host);
    }
    std::set<std::string> known_by_another_name;
    for (const HostReport& host : survey.hosts) {
        if (named.contains(host.hostname)) known_by_another_name.insert(host.name);
    }
    std::set<std::string> faulty;
    for (const HostSpec& host : cluster.hosts) {
        if (named.contains(host.name) || known_by_another_name.contains(host.name)) faulty.insert(host.name);
    }
    return faulty;
}

std::string idle_hosts_warning(const Matrix& matrix, const Cluster& cluster) {
    std::size_t used = 0;
    for (const Case& each : matrix.cases) {
        if (each.rank_layout.nodes == RankLayout::all) return "";
        used = std::max<std::size_t>(used, each.rank_layout.nodes);
    }
    std::vector<std::string> idle;
    for (std::size_t nth = used; nth < cluster.hosts.size(); ++nth) idle.push_back(cluster.hosts[nth].name);
    if (idle.empty()) return "";
    return fmt::format(
        "no case runs on {}, because no layout has more than {}. To test every host, add a layout with `nodes: all`.",
        list_of(idle), count_of(used, "node"));
}

}  // namespace rollcall::matrix
