#include "history/host_summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "core/same_fault.hpp"
#include "history/moved_gpus.hpp"

namespace rollcall {
namespace {

/// A speed is compared with that of at least two peers.
constexpr int hosts_to_compare = 3;

/// The hosts of one run.
struct HostCount {
    int listed = 0;
    int tested = 0;
};

std::ptrdiff_t count_gpus(const std::string& serials) {
    return serials.empty() ? 0 : 1 + std::ranges::count(serials, ' ');
}

/// How many hosts a run needs in order to find again what `run` found in this one.
int hosts_to_retest(const HostTimeline& host, std::uint32_t run) {
    int hosts = 1;
    for (const Blame& blame : std::ranges::equal_range(host.blames, run, {}, &Blame::run)) {
        if (!blame.shows_alone) hosts = std::max(hosts, blame.kind == Verdict::slow ? hosts_to_compare : 2);
    }
    return hosts;
}

/// A pass ends a series only if it could have found the fault. `allreduce` says nothing about a GPU that `burn_test`
/// found slow, a test of GPU 0 nothing about GPU 1, and a test of one host nothing about its network.
std::vector<std::string> open_runs_of(const HostTimeline& host, const HostTimelines& timelines,
                                      const std::vector<HostCount>& host_counts) {
    if (host.blames.empty()) return {};
    struct Pass {
        bool is_check = false;
        std::string_view test;
        std::ptrdiff_t gpus = 0;
        int hosts = 0;
        std::string_view workload;

        auto operator<=>(const Pass&) const = default;
    };
    std::set<Pass> passes;
    std::vector<std::string> ids;
    for (std::size_t nth = host.runs.size(); nth-- > 0;) {
        const RunOfHost& each = host.runs[nth];
        const CountedRun& run = timelines.runs[each.run];
        const std::ptrdiff_t gpus = count_gpus(timelines.texts[each.gpus]);
        const auto [listed, tested] = host_counts[each.run];
        if (each.status == RunOfHost::Status::good)
            passes.insert({run.is_check, run.test, gpus, std::min(tested, hosts_to_compare),
                           run.is_too_short ? std::string_view() : run.workload});
        if (each.status != RunOfHost::Status::bad) continue;
        const int hosts = std::min(listed, hosts_to_retest(host, each.run));
        const auto clears_it = [&](const Pass& pass) {
            // A replay under load also answers a failure of the same workload without it.
            const bool is_same_test = pass.test == run.test && pass.workload.starts_with(run.workload);
            return (pass.is_check || is_same_test) && pass.gpus >= gpus && pass.hosts >= hosts;
        };
        if (std::ranges::none_of(passes, clears_it)) ids.push_back(run.run_id);
    }
    return ids;
}

std::vector<BlameReason> reasons_of(const HostTimeline& host, const std::vector<CountedRun>& runs) {
    struct Tally {
        BlameReason reason;
        std::uint32_t last_run = 0;
    };
    std::vector<Tally> tallies;
    std::map<std::tuple<std::string, std::string, std::optional<Verdict>, std::string>, std::size_t> index_of;
    for (const Blame& blame : host.blames) {
        const std::string serial = blame.gpus.size() == 1 ? blame.gpus.front().serial : "";
        const auto [entry, is_new] =
            index_of.try_emplace({blame.part, serial, blame.kind, symptom_key(blame.symptom)}, tallies.size());
        if (is_new) tallies.emplace_back();
        Tally& tally = tallies[entry->second];
        if (!is_new && tally.last_run == blame.run) continue;
        const CountedRun& run = runs[blame.run];
        tally = {{blame.part, serial, blame.kind, blame.symptom, tally.reason.runs + 1, run.started, run.run_id},
                 blame.run};
    }
    std::ranges::stable_sort(tallies, std::greater{}, [](const Tally& tally) {
        return std::tuple(tally.reason.runs, tally.last_run, tally.reason.kind);
    });
    std::vector<BlameReason> reasons;
    reasons.reserve(tallies.size());
    for (Tally& tally : tallies) reasons.push_back(std::move(tally.reason));
    return reasons;
}

/// JSON would otherwise show the float's error.
double rounded_ratio(float ratio) { return std::round(static_cast<double>(ratio) * 1e4) / 1e4; }

const char* status_of(const RunOfHost& each) {
    if (each.status == RunOfHost::Status::bad) return HostResult::bad;
    return each.status == RunOfHost::Status::good ? HostResult::good : HostResult::untested;
}

std::vector<HostRun> runs_of_host(const HostTimelines& timelines, const std::string& name) {
    auto host = std::ranges::find(timelines.hosts, name, &HostTimeline::host);
    if (host == timelines.hosts.end()) host = std::ranges::find(timelines.hosts, name, &HostTimeline::node);
    if (name.empty() || host == timelines.hosts.end()) return {};
    std::vector<HostRun> runs;
    for (const RunOfHost& each : host->runs) {
        const CountedRun& run = timelines.runs[each.run];
        runs.push_back({run.run_id, run.test, run.started, status_of(each), rounded_ratio(each.compute),
                        rounded_ratio(each.network)});
    }
    return runs;
}

std::optional<PeerTrend> trend_in(const HostTimeline& host, float RunOfHost::*figure) {
    std::vector<double> ratios;
    for (const RunOfHost& each : host.runs) {
        if (each.*figure > 0) ratios.push_back(rounded_ratio(each.*figure));
    }
    return peer_trend_of(ratios);
}

HostHistory summarise_host(const HostTimeline& host, const HostTimelines& timelines,
                           const std::vector<HostCount>& host_counts) {
    HostHistory history{.host = host.host, .node = host.node, .runs = std::ssize(host.runs)};
    for (const RunOfHost& each : host.runs) {
        const std::string& started = timelines.runs[each.run].started;
        if (each.status == RunOfHost::Status::bad) {
            ++history.blamed;
            history.last_blamed = started;
        } else if (each.status == RunOfHost::Status::good) {
            ++history.passed;
            history.last_passed = started;
        } else {
            ++history.untested;
        }
    }
    history.status = status_of(host.runs.back());
    history.last_run = timelines.runs[host.runs.back().run].started;
    if (history.status == HostResult::untested) history.reason = timelines.texts[host.runs.back().reason];
    history.open_runs = open_runs_of(host, timelines, host_counts);
    history.blamed_in_a_row = std::ssize(history.open_runs);
    history.blamed_for = reasons_of(host, timelines.runs);
    history.compute = trend_in(host, &RunOfHost::compute);
    history.network = trend_in(host, &RunOfHost::network);
    return history;
}

auto urgency_of(const HostHistory& host) {
    return std::tuple(host.blamed_with_present_gpus, host.blamed_in_a_row, host.blamed, host.last_blamed,
                      is_falling(host.compute) || is_falling(host.network), host.status == HostResult::untested);
}

/// `node9` comes before `node10`.
auto name_order_of(const HostHistory& host) {
    const std::string_view name = host.host;
    return std::tuple(name.substr(0, name.find_last_not_of("0123456789") + 1), name.size(), name);
}

}  // namespace

History history_of(const HostTimelines& timelines, const std::string& traced_host) {
    History history{.traced = runs_of_host(timelines, traced_host)};
    std::vector<HostCount> host_counts(timelines.runs.size());
    for (const HostTimeline& host : timelines.hosts) {
        for (const RunOfHost& each : host.runs) {
            ++host_counts[each.run].listed;
            if (each.status != RunOfHost::Status::untested) ++host_counts[each.run].tested;
        }
    }
    for (const HostTimeline& host : timelines.hosts)
        history.hosts.push_back(summarise_host(host, timelines, host_counts));
    for (std::size_t run = 0; run < host_counts.size(); ++run) {
        if (host_counts[run].listed == 0) continue;
        ++history.runs;
        history.last_run = timelines.runs[run].started;
        if (history.first_run.empty()) history.first_run = history.last_run;
    }
    follow_moved_gpus(timelines, history.hosts);
    std::ranges::sort(history.hosts, {}, name_order_of);
    std::ranges::stable_sort(history.hosts, std::greater{}, urgency_of);
    return history;
}

}  // namespace rollcall
