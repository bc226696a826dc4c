#include "judge/transport.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

constexpr std::pair<std::string_view, bool RequiredTransport::*> transport_names[] = {
    {"rdma", &RequiredTransport::rdma}, {"gdr", &RequiredTransport::gdr}, {"nvls", &RequiredTransport::nvls}};

/// The transports of all the ranks of one host, merged.
struct HostTransport : RankTransport {
    bool lacks_a_log = false;  ///< one of its processes has no log, and may be the one that fell back

    /// For example, a tray inside an NVL72 rack reaches all its peers over NVLink.
    bool has_no_connection() const { return gdr.empty() && !lacks_a_log; }
};

HostTransport merge_ranks(const std::vector<const RankTransport*>& ranks) {
    const auto values = [&](std::string RankTransport::*member, bool only_crossing = false) {
        std::set<std::string> found;
        for (const RankTransport* rank : ranks) {
            if (rank->crosses_hosts || !only_crossing) found.insert(rank->*member);
        }
        return found;
    };
    const auto known = [](std::set<std::string> found) {
        found.erase("");
        return fmt::format("{}", fmt::join(found, ","));
    };
    const auto first_among = [](const std::set<std::string>& found, std::initializer_list<const char*> worst_first) {
        const auto* const value = std::ranges::find_if(worst_first, [&](auto each) { return found.contains(each); });
        return std::string(value == worst_first.end() ? "none" : *value);
    };
    HostTransport host{
        {.host = ranks.front()->host, .rdma_ports = ranks.front()->rdma_ports, .has_efa = ranks.front()->has_efa},
        values(&RankTransport::network).contains("")};
    host.network = known(values(&RankTransport::network));
    host.plugin = known(values(&RankTransport::plugin));
    host.why_no_rdma = *values(&RankTransport::why_no_rdma).rbegin();
    host.nvls = first_among(values(&RankTransport::nvls), {"off", "unused", "", "on"});
    host.between_hosts = first_among(values(&RankTransport::between_hosts, true), {"sockets", "", "rdma"});
    // In a ring only some of a host's ranks have a connection over the network.
    host.gdr = known(values(&RankTransport::gdr, true));
    if (host.gdr.find(',') != std::string::npos) host.gdr = "partial";
    for (const RankTransport* rank : ranks) {
        host.crosses_hosts = host.crosses_hosts || rank->crosses_hosts;
        host.asks_for_sockets = host.asks_for_sockets || rank->asks_for_sockets;
        host.hcas.insert(rank->hcas.begin(), rank->hcas.end());
    }
    if (host.hcas.size() > 1) host.hcas.erase("none");
    if (host.gdr == "on" && host.lacks_a_log) host.gdr.clear();
    return host;
}

std::vector<HostTransport> transport_by_host(const std::vector<RankTransport>& ranks) {
    std::map<std::string_view, std::vector<const RankTransport*>> ranks_on;
    for (const RankTransport& rank : ranks) ranks_on[rank.host].push_back(&rank);
    std::vector<HostTransport> hosts;
    hosts.reserve(ranks_on.size());
    for (const auto& [name, some] : ranks_on) hosts.push_back(merge_ranks(some));
    return hosts;
}

/// Leaves out the hosts that have no connection over the network, provided that some host has one.
std::vector<HostTransport> hosts_on_the_network(std::vector<HostTransport> hosts) {
    if (std::ranges::any_of(hosts, [](const HostTransport& host) { return !host.gdr.empty(); }))
        std::erase_if(hosts, [](const HostTransport& host) { return host.has_no_connection(); });
    return hosts;
}

std::string sockets_advice(const HostTransport& host) {
    if (host.has_efa && !host.asks_for_sockets) {
        return "NCCL can use EFA only through the plugin aws-ofi-nccl. Install it and libfabric, add their folders to "
               "LD_LIBRARY_PATH, and check that fi_info -p efa lists the devices.";
    }
    return fmt::format(
        "{}{}", host.why_no_rdma.empty() ? "" : fmt::format("NCCL does so because {}. ", host.why_no_rdma),
        host.rdma_ports.empty()
            ? "No RDMA port is active there. Check ibstat, and in a container check that it has the RDMA devices."
            : "Check NCCL_IB_DISABLE, NCCL_NET and NCCL_IB_HCA. Check that libibverbs and the fabric's plugin are "
              "installed. In a container, check that /dev/infiniband exists.");
}

std::vector<HostTransport> hosts_on_sockets_beside_rdma(const std::vector<RankTransport>& ranks) {
    std::vector<HostTransport> hosts = transport_by_host(ranks);
    std::erase_if(hosts,
                  [](const HostTransport& host) { return host.between_hosts != "sockets" || host.rdma_ports.empty(); });
    return hosts;
}

std::vector<HostTransport> hosts_that_fell_back(const std::vector<RankTransport>& ranks) {
    std::vector<HostTransport> hosts = hosts_on_sockets_beside_rdma(ranks);
    std::erase_if(hosts, [](const HostTransport& host) { return host.asks_for_sockets; });
    return hosts;
}

std::vector<std::string> host_names_of(const std::vector<HostTransport>& hosts) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), &RankTransport::host);
    return names;
}

std::string describe_sockets(const std::vector<HostTransport>& hosts) {
    return fmt::format("NCCL uses sockets between hosts, although RDMA ports are active on {} (such as {}). {}",
                       name_hosts(host_names_of(hosts)), hosts.front().rdma_ports.front(),
                       sockets_advice(hosts.front()));
}

/// Why a host does not meet --require-transport.
struct UnmetRequirement {
    Verdict kind = Verdict::pass;
    std::string what;
    std::string advice;

    auto operator<=>(const UnmetRequirement&) const = default;
};

UnmetRequirement without_a_log() {
    return {Verdict::incomplete, "NCCL's log shows no network",
            "Check that /proc is mounted and that no plugin overrides NCCL_DEBUG_FILE, since Rollcall needs both to "
            "read the log."};
}

UnmetRequirement without_a_connection() {
    return {Verdict::incomplete, "NCCL made no connection over the network",
            "NVLink may have carried all the data. Test hosts that NVLink does not connect, or remove the flag."};
}

UnmetRequirement unmet_rdma(const HostTransport& host) {
    if (!host.crosses_hosts || host.between_hosts == "rdma") return {};
    if (host.between_hosts == "sockets")
        return {Verdict::error, "NCCL uses sockets between hosts", sockets_advice(host)};
    if (host.lacks_a_log) return without_a_log();
    if (host.gdr.empty()) return without_a_connection();
    return {Verdict::incomplete, fmt::format("NCCL's log does not say whether the network '{}' is RDMA", host.network),
            "Require gdr instead, or remove the flag."};
}

UnmetRequirement unmet_gdr(const HostTransport& host) {
    if (!host.crosses_hosts || host.gdr == "on") return {};
    if (host.between_hosts == "sockets") return unmet_rdma(host);
    if (host.gdr.empty()) return host.lacks_a_log ? without_a_log() : without_a_connection();
    if (host.gdr == "partial") {
        return {Verdict::error, "only some connections use GPUDirect RDMA",
                fmt::format(
                    "Check that each GPU has a NIC near it ({}), and check NCCL_NET_GDR_LEVEL and NCCL_NET_GDR_READ.",
                    gpu_vendor.topology_command)};
    }
    return {Verdict::error, "GPUDirect RDMA is off",
            fmt::format("Load {} or use a driver with DMA-BUF, and check NCCL_NET_GDR_LEVEL.",
                        gpu_vendor.peer_memory_module)};
}

UnmetRequirement unmet_nvls(const HostTransport& host) {
    if (host.nvls == "on") return {};
    if (host.nvls == "off") {
        return {Verdict::error, "NVLS is off",
                "Check Fabric Manager and NCCL_NVLS_ENABLE. NVLS needs several Hopper or later GPUs on NVSwitches."};
    }
    if (host.nvls == "unused") {
        return {Verdict::error, "NVLS is available and no call used it",
                "Test a large reduction on many GPUs, for which NCCL chooses NVLS, and check NCCL_ALGO."};
    }
    if (host.lacks_a_log) return without_a_log();
    return {Verdict::incomplete, "NCCL's log does not show whether a call used NVLS",
            "Use NCCL 2.22 or later, with NCCL_RUNTIME_CONNECT and NCCL_CUMEM_ENABLE on, and without -R 2."};
}

}  // namespace

void RequiredTransport::add(std::string_view list) {
    const std::string name = to_lower(trim(list.substr(0, list.find(','))));
    const auto* const known =
        std::ranges::find_if(transport_names, [&](const auto& each) { return each.first == name; });
    if (known == std::end(transport_names)) throw UsageError(fmt::format("'{}' is not rdma, gdr or nvls.", name));
    this->*known->second = true;
    if (const std::size_t comma = list.find(','); comma != std::string_view::npos) add(list.substr(comma + 1));
}

std::string RequiredTransport::list() const {
    std::vector<std::string_view> names;
    for (const auto& [name, member] : transport_names) {
        if (this->*member) names.push_back(name);
    }
    return fmt::format("{}", fmt::join(names, ","));
}

std::vector<Fact> transport_facts(const std::vector<RankTransport>& ranks) {
    const std::vector<HostTransport> hosts = transport_by_host(ranks);
    std::vector<Fact> facts;
    const auto add = [&](std::string_view name, const auto& value_of) {
        const auto is_like_first = [&](const HostTransport& host) { return value_of(host) == value_of(hosts.front()); };
        const bool is_common = std::ranges::all_of(hosts, is_like_first);
        for (const HostTransport& host : hosts) {
            const std::string value = value_of(host);
            if (!value.empty())
                facts.push_back({is_common ? "" : host.host, fmt::format("{}{}", transport_fact_prefix, name), value});
            if (is_common) break;
        }
    };
    add("network", [](const HostTransport& host) { return host.network; });
    add("between_hosts", [](const HostTransport& host) { return host.between_hosts; });
    add("gdr", [](const HostTransport& host) { return host.gdr; });
    add("nvls", [](const HostTransport& host) { return host.nvls == "unused" ? "off" : host.nvls; });
    add("plugin", [](const HostTransport& host) { return host.plugin; });
    add("hcas", [](const HostTransport& host) { return fmt::format("{}", fmt::join(host.hcas, ",")); });
    return facts;
}

std::string sockets_warning(const std::vector<RankTransport>& ranks) {
    const std::vector<HostTransport> hosts = hosts_on_sockets_beside_rdma(ranks);
    return hosts.empty() ? "" : describe_sockets(hosts);
}

std::vector<std::string> hosts_with_untested_fabric(const std::vector<RankTransport>& ranks) {
    return host_names_of(hosts_that_fell_back(ranks));
}

std::vector<Finding> judge_untested_fabric(const std::vector<RankTransport>& ranks) {
    const std::vector<HostTransport> hosts = hosts_that_fell_back(ranks);
    if (hosts.empty()) return {};
    return {{.kind = Verdict::incomplete,
             .host = hosts.size() == 1 ? hosts.front().host : "",
             .text = fmt::format("the fabric was not tested: {} To test sockets on purpose, set NCCL_NET=Socket.",
                                 describe_sockets(hosts)),
             .diagnosis = setup_problem("NCCL used sockets instead of RDMA", "check NCCL's settings and plugin")}};
}

std::vector<Finding> judge_transport(const RequiredTransport& required, const std::vector<RankTransport>& ranks) {
    const std::vector<HostTransport> hosts = transport_by_host(ranks);
    const bool crosses_hosts = std::ranges::any_of(hosts, &RankTransport::crosses_hosts);
    struct Missed {
        std::set<std::string> hosts;
        std::set<std::string> names;
    };
    std::map<UnmetRequirement, Missed> missed;
    const auto check = [&](const char* name, UnmetRequirement (*unmet_on)(const HostTransport&),
                           const std::vector<HostTransport>& judged, bool is_testable) {
        for (const HostTransport& host : judged) {
            const UnmetRequirement unmet =
                is_testable ? unmet_on(host)
                            : UnmetRequirement{Verdict::incomplete, "no rank has a peer on another host",
                                               "Run across two hosts or more, or remove the flag."};
            if (unmet.kind == Verdict::pass) continue;
            missed[unmet].hosts.insert(host.host);
            missed[unmet].names.insert(name);
        }
    };
    if (required.rdma) check("rdma", unmet_rdma, hosts_on_the_network(hosts), crosses_hosts);
    if (required.gdr) check("gdr", unmet_gdr, hosts_on_the_network(hosts), crosses_hosts);
    if (required.nvls) check("nvls", unmet_nvls, hosts, true);

    std::vector<Finding> findings;
    findings.reserve(missed.size());
    for (const auto& [unmet, where] : missed) {
        const std::string names = list_of({where.names.begin(), where.names.end()});
        const std::string consequence = unmet.kind == Verdict::error
                                            ? "but --require-transport asks for " + names
                                            : fmt::format("so {} (--require-transport) could not be checked", names);
        findings.push_back(
            {.kind = unmet.kind,
             .host = where.hosts.size() == 1 ? *where.hosts.begin() : "",
             .text = fmt::format("on {}, {}, {}. {}", name_hosts({where.hosts.begin(), where.hosts.end()}), unmet.what,
                                 consequence, unmet.advice),
             .diagnosis = setup_problem("no proof that NCCL used " + names, "check NCCL's settings and plugin")});
    }
    return findings;
}

}  // namespace rollcall
