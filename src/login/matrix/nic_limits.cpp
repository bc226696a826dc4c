#include "login/matrix/nic_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "collectives/collective.hpp"
#include "core/host_checks.hpp"
#include "core/text.hpp"

namespace rollcall::matrix {
namespace {

/// How many times the row's size must cross the busiest host's NICs, one way.
std::optional<double> crossing_share(std::string_view test, double nodes, double ranks_per_node) {
    const double elsewhere = 1 - 1 / nodes;
    if (test == "allreduce" || test == "broadcast" || test == "reduce" || test == "sendrecv") return 1;
    if (test == "alltoall") return ranks_per_node * elsewhere;
    if (test == "alltoallv") return std::nullopt;
    return elsewhere;
}

struct Ports {
    std::string host;
    std::string text;  ///< `6 x 400 Gb/s InfiniBand and 2 x 100 Gb/s Ethernet`
    double rate = 0;   ///< GB/s; 0 when there are none, or a port's rate is unknown
};

double rate_in(const std::string& text) {
    std::istringstream stream(text);
    std::vector<std::string> words;
    for (std::string word; stream >> word;) words.push_back(word);
    double gigabits = 0;
    for (std::size_t i = 1; i + 1 < words.size(); ++i) {
        if (words[i] != "x") continue;
        const double each = to_number<double>(words[i + 1]).value_or(0);
        if (each <= 0) return 0;
        gigabits += to_number<double>(words[i - 1]).value_or(0) * each;
    }
    return gigabits / 8;
}

/// The keys are the cluster's host names, or "" if all hosts have the same ports.
std::map<std::string, Ports> ports_by_host(const RunRecord& preflight, const Survey& survey) {
    std::map<std::string, Ports> found;
    for (const Fact& fact : preflight.facts) {
        if (fact.key != std::string(inventory_prefix) + "rdma") continue;
        found[fact.host] = {fact.host.empty() ? "each host" : fact.host, fact.value, rate_in(fact.value)};
    }
    for (const HostReport& host : survey.hosts) {
        if (const auto own = found.find(host.hostname); own != found.end()) found.emplace(host.name, own->second);
    }
    return found;
}

const Ports* slowest_known(const std::map<std::string, Ports>& found, const Cluster& cluster) {
    const Ports* slowest = nullptr;
    for (const HostSpec& host : cluster.hosts) {
        const auto own = found.find(found.contains(host.name) ? host.name : "");
        if (own == found.end() || own->second.rate == 0) continue;
        if (slowest == nullptr || own->second.rate < slowest->rate) slowest = &own->second;
    }
    return slowest;
}

bool is_split(const Case& each) {
    return std::ranges::any_of(each.flags, [](const std::string& flag) { return flag.starts_with("--split"); }) ||
           each.variables.contains("NCCL_TESTS_SPLIT") || each.variables.contains("NCCL_TESTS_SPLIT_MASK");
}

}  // namespace

std::optional<double> busbw_ceiling(std::string_view test, int nodes, int ranks_per_node, double host_rate) {
    if (nodes < 2 || ranks_per_node < 1) return std::nullopt;
    const std::optional<double> share = crossing_share(test, nodes, ranks_per_node);
    if (!share) return std::nullopt;
    const Collective& collective = collective_named(test);
    const int ranks = nodes * ranks_per_node;
    return host_rate / *share * collective.alg_factor(ranks) * collective.bus_factor(ranks);
}

std::vector<std::string> nic_warnings(const Matrix& matrix, const Cluster& cluster, const Survey& survey,
                                      const RunRecord& preflight) {
    const std::map<std::string, Ports> found = ports_by_host(preflight, survey);
    std::vector<std::string> warnings;
    const auto warn = [&](const std::string& text) {
        if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
    };
    for (const Case& each : matrix.cases) {
        if (each.planned.min_busbw == 0 || is_split(each)) continue;
        const PlacedCase placed = place_case(matrix, each, cluster, survey);
        const int nodes = static_cast<int>(placed.cluster.hosts.size()) / placed.groups;
        if (!placed.problem.empty() || nodes < 2) continue;
        const Ports* const ports = slowest_known(found, cluster);
        if (ports == nullptr) {
            warn("the NICs' speed is unknown, so Rollcall did not check whether the limits can be reached.");
            continue;
        }
        const auto ceiling = busbw_ceiling(each.program, nodes, placed.job.ranks_per_host, ports->rate);
        if (!ceiling || each.planned.min_busbw <= *ceiling) continue;
        warn(
            fmt::format("the limit of {:g} GB/s for {} is more than the NICs can carry. Look for a port that is down, "
                        "or lower the limit. The NICs allow at most {:.4g} GB/s: {} has {}.",
                        each.planned.min_busbw, each.description, *ceiling, ports->host, ports->text));
    }
    return warnings;
}

}  // namespace rollcall::matrix
