#include "login/matrix/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/programs.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "login/launch/command_builder.hpp"

namespace rollcall::matrix {
namespace {

/// The run that tests the leftover hosts has at most this many groups. The other groups run only for comparison.
constexpr std::size_t max_groups_for_leftovers = 4;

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

/// These test all hosts side by side by themselves, and compare them.
bool tests_each_host(std::string_view program) {
    return program == preflight_diagnostic.name || program == burn_diagnostic.name || program == fabric_diagnostic.name;
}

/// Cuts the hosts down to whole groups of `nodes`. If too few still wait, hosts that have had their turn fill the
/// groups.
void choose_groups(PlacedCase& placed, std::size_t nodes, bool runs_side_by_side, const Coverage& so_far) {
    std::vector<HostSpec>& hosts = placed.cluster.hosts;
    const std::set<std::string> waiting(so_far.waiting.begin(), so_far.waiting.end());
    const std::set<std::string> suspects(so_far.suspects.begin(), so_far.suspects.end());
    std::vector<std::string> queue;
    std::vector<std::string> partners;
    for (const HostSpec& host : hosts)
        (waiting.empty() || waiting.contains(host.name) ? queue : partners).push_back(host.name);
    // Neighbours in the host list are the most likely to be alike, and to share a switch.
    std::ranges::reverse(partners);
    const std::size_t usable = hosts.size() - std::ranges::stable_partition(partners, [&](const std::string& name) {
                                                  return !suspects.contains(name);
                                              }).size();

    std::size_t groups = queue.size() / nodes;
    if (groups == 0) groups = std::clamp<std::size_t>(usable / nodes, 1, max_groups_for_leftovers);
    if (!runs_side_by_side) groups = 1;
    const auto taken = queue.begin() + static_cast<std::ptrdiff_t>(std::min(queue.size(), groups * nodes));
    std::set<std::string> chosen(queue.begin(), taken);
    for (std::size_t nth = 0; nth < partners.size() && chosen.size() < groups * nodes; ++nth)
        chosen.insert(partners[nth]);

    std::erase_if(hosts, [&](const HostSpec& host) { return !chosen.contains(host.name); });
    placed.groups = static_cast<int>(groups);
    placed.waiting.assign(taken, queue.end());
    placed.suspects = so_far.suspects;
    if (!waiting.empty()) placed.new_hosts.assign(queue.begin(), taken);
}

bool has_replayed(const RunRecord& record, const Case& each) {
    const auto digest = std::ranges::find(record.facts, replay_facts::digest, &Fact::key);
    try {
        return digest != record.facts.end() && digest->value == each.workload.plan(record.run.ranks, each.flags).digest;
    } catch (const UsageError&) {
        return false;
    }
}

}  // namespace

PlacedCase place_case(const Matrix& matrix, const Case& each, const Cluster& cluster, const Survey& survey,
                      const Coverage& so_far) {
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
    if (each.rank_layout.nodes != RankLayout::all && !tests_each_host(each.program))
        choose_groups(placed, each.rank_layout.nodes, !is_diagnostic(each.program) && !each.tunes(), so_far);
    // One group shows what is best for its layout, and a second would only replace its lines in the file.
    if (each.tunes()) placed.waiting.clear();
    if (placed.groups > 1)
        job.flags.insert(job.flags.begin(), {"--group-hosts", std::to_string(each.rank_layout.nodes)});
    if (!so_far.waiting.empty()) job.tags[from_host_tag] = so_far.waiting.front();
    if (job.ranks_per_host == RankLayout::all) job.ranks_per_host = all_gpus(placed.cluster, survey);
    placed.ranks = job.ranks_per_host * static_cast<int>(hosts.size());
    if (placed.ranks > 0) job.flags.insert(job.flags.begin(), {"--expect-ranks", std::to_string(placed.ranks)});
    return placed;
}

void mark_first_host(PlacedCase& placed, const std::string& name) {
    placed.has_first_host = !placed.cluster.hosts.empty() && placed.cluster.hosts.front().name == name;
}

LaunchSettings settings_for(const PlacedCase& placed, LaunchSettings settings) {
    // A loopback address means that all the hosts share one network stack, so it is right for each of them.
    if (!placed.has_first_host && !is_loopback_name(settings.master_address)) settings.master_address.clear();
    return settings;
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
    if (run.verdict != Verdict::error && each.workload.content && !has_replayed(record, each))
        fail(fmt::format("{} changed after the matrix had read it. Start the matrix again.",
                         each.workload.content->file));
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

}  // namespace rollcall::matrix
