#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "programs/preflight/checks.hpp"
#include "programs/preflight/port_selection.hpp"

namespace rollcall::preflight {
namespace {

using enum CheckStatus;

std::string metric_by_name(std::string_view what, const RdmaPort& port) {
    return fmt::format("{} {} {} {}", what, port.board, port.link_layer, port.name());
}

std::string metric_by_address(std::string_view what, const RdmaPort& port) {
    return fmt::format("{} {} {} {}:{}", what, port.board, port.link_layer, port.pci(), port.number);
}

/// The same port on other hosts is the one at the same PCI address, because names shift when a NIC is missing at boot.
/// Where hosts differ in their addresses, as virtual machines may, it is the one with the same name.
std::string port_metric(std::string_view what, const RdmaPort& port, const Peers& peers) {
    const bool has_twin = !port.pci().empty() && peers.count(metric_by_address("up", port)) > 1;
    return has_twin ? metric_by_address(what, port) : metric_by_name(what, port);
}

std::string board_rate_metric(const RdmaPort& port) { return fmt::format("rate {} {}", port.board, port.link_layer); }

/// A host that has no peers is compared with itself: one port short of a port for each GPU is no design.
bool is_the_only_gap(const HostState& host, const RdmaPort& port, const Peers& peers) {
    std::size_t alike = 0;
    std::size_t active = 0;
    for (const RdmaPort& other : host.system.ports) {
        if (other.board != port.board || other.link_layer != port.link_layer) continue;
        ++alike;
        active += other.is_active() ? 1 : 0;
    }
    return peers.hosts == 1 && gpus_installed(host) >= 4 && alike % gpus_installed(host) == 0 && active + 1 == alike;
}

/// Why a port that is down should be up; empty if it need not be.
std::string need_for(const HostState& host, const RdmaPort& port, const Peers& peers, bool lacks_ports) {
    if (!is_wanted(host, port)) return "";
    const std::string metric = port_metric("up", port, peers);
    if (peers.majority(metric) > 0) return "it is active on most hosts";
    if (is_named(host, port)) return "NCCL_IB_HCA names it";
    if (lacks_ports && peers.best(metric) > 0) return "it is active on another host";
    return is_the_only_gap(host, port, peers) ? "the host's other ports of this model are active" : "";
}

constexpr const char* cable_step = "check its cable and switch port";
constexpr const char* missing_nic_step = "look for it in lspci and dmesg";

/// If no port is up, here or in that place on another host, the cause is likely a switch or the subnet manager.
Diagnosis diagnose_port_state(const HostState& host, const RdmaPort& port, const Peers& peers) {
    const auto is_working_twin = [&](const RdmaPort& other) {
        return other.is_active() && other.board == port.board && other.link_layer == port.link_layer;
    };
    const bool is_unlike_peers =
        peers.best(port_metric("up", port, peers)) > 0 || std::ranges::any_of(host.system.ports, is_working_twin);
    const std::string symptom = "port is " + port.state;
    return is_unlike_peers ? part_fault(symptom, cable_step)
                           : unknown_cause(symptom, "check the switch and the subnet manager");
}

/// Returns how many ports have failed.
std::size_t judge_states(const HostState& host, const Peers& peers, bool lacks_ports, ResultCollector& collector) {
    std::size_t failures = 0;
    for (const RdmaPort& port : host.system.ports) {
        if (port.is_active()) continue;
        if (port.state.empty()) {
            collector.add(unchecked, label_of(port), "the state cannot be read");
        } else if (const std::string need = need_for(host, port, peers, lacks_ports); need.empty()) {
            collector.add(note, label_of(port), port.state + ", and not in use");
        } else {
            ++failures;
            collector.add(failed, label_of(port),
                          fmt::format("the port is {}, although {}. {}", port.state, need,
                                      port.state == "INIT" ? "Check that a subnet manager is running."
                                                           : "Check its cable and its switch port."),
                          diagnose_port_state(host, port, peers));
        }
    }
    return failures;
}

void judge_rate(const RdmaPort& port, const Peers& peers, ResultCollector& collector) {
    const std::string metric = port_metric("rate", port, peers);
    const double usual = peers.majority(board_rate_metric(port));
    if (port.rate_gbps == 0) {
        collector.add(unchecked, label_of(port), "the rate cannot be read");
    } else if (port.rate_gbps < peers.best(metric)) {
        const bool is_outlier = port.rate_gbps < peers.majority(metric) || (peers.hosts == 2 && port.rate_gbps < usual);
        collector.add(
            is_outlier ? failed : note, label_of(port),
            fmt::format("the port runs at {} Gb/s, but at {} on another host. Check its cable and its switch port.",
                        port.rate_gbps, peers.best(metric)),
            with_figure(part_fault("port slower than on other hosts", cable_step), port.rate_gbps, "Gb/s",
                        peers.best(metric)));
    } else if (port.rate_gbps < usual) {
        collector.add(
            note, label_of(port),
            fmt::format("the port runs at {} Gb/s, but most ports of this model run at {}", port.rate_gbps, usual));
    }
}

/// An Ethernet NIC may have RoCE turned off, and a container may not see the RDMA devices of other containers.
bool should_have_rdma(const HostState& host, const IdleAdapter& adapter, const Peers& peers) {
    const bool is_so_everywhere = peers.hosts > 1 && peers.count("idle " + adapter.pci) == peers.hosts;
    const bool may_be_hidden = !adapter.driver.empty() && is_given_part_of(host);
    const bool has_working_twin = std::ranges::any_of(
        host.system.ports, [&](const RdmaPort& port) { return port.pcie.link.model == adapter.model; });
    return !is_so_everywhere && !may_be_hidden && !is_turned_off(host, {.link_layer = "InfiniBand"}) &&
           (adapter.is_only_for_rdma || has_working_twin);
}

/// Returns how many adapters have failed.
std::size_t judge_adapters(const HostState& host, const Peers& peers, ResultCollector& collector) {
    // Without a NIC that works, here or on another host, the driver may be missing from every host.
    const bool has_no_example = peers.hosts == 1 && host.system.ports.empty() && host.system.closed_ports.empty();
    const Diagnosis diagnosis =
        has_no_example ? setup_problem("no NIC has an RDMA device", "load the NICs' driver")
                       : part_fault("a NIC has no RDMA device", "reload its driver, or power-cycle the host");
    std::size_t failures = 0;
    for (const IdleAdapter& adapter : host.system.idle_adapters) {
        const PartLabel label{"NIC " + adapter.pci};
        if (!should_have_rdma(host, adapter, peers)) {
            collector.add(note, label, "on the PCI bus, but without an RDMA device");
            continue;
        }
        ++failures;
        collector.add(failed, label,
                      "the NIC is on the PCI bus, but has no RDMA device. Look for its address in dmesg, and reload "
                      "its driver or power-cycle the host.",
                      diagnosis);
    }
    return failures;
}

bool has_address(const std::vector<RdmaPort>& ports, const std::string& pci) {
    return std::ranges::count(ports, pci, &RdmaPort::pci) > 0;
}

/// Reports the `missing` ports of the `fuller` host that no port or adapter of this host accounts for.
void report_missing(const HostState& host, const HostState& fuller, std::size_t missing, ResultCollector& collector) {
    const System& system = host.system;
    std::vector<RdmaPort> absent = ports_in_use(fuller);
    const std::string evidence = fmt::format("NCCL has {} here, and {} on other hosts with the same GPUs.",
                                             count_of(ports_in_use(host).size(), "active port"), absent.size());
    std::erase_if(absent, [&](const RdmaPort& port) {
        return has_address(system.ports, port.pci()) ||
               std::ranges::count(system.idle_adapters, port.pci(), &IdleAdapter::pci) > 0;
    });
    const std::string access_fix = "Load ib_uverbs, or give the container the devices in /dev/infiniband.";
    const Diagnosis no_access =
        setup_problem("an RDMA device cannot be opened", "load ib_uverbs, or allow /dev/infiniband");
    const Diagnosis too_few =
        with_figure(part_fault(missing == 1 ? "a NIC is missing" : "NICs are missing", missing_nic_step),
                    static_cast<double>(ports_in_use(host).size()), "active ports",
                    static_cast<double>(ports_in_use(fuller).size()));
    if (system.ports.empty()) {
        collector.add(failed, {},
                      system.closed_ports.empty()
                          ? "the host has no RDMA device. Look for its NICs in lspci and dmesg. " + evidence
                          : fmt::format("no RDMA device can be opened. {} {}", access_fix, evidence),
                      system.closed_ports.empty() ? too_few : no_access);
        return;
    }
    // Hosts with different addresses, or pods that were given different devices, do not show which NIC is missing.
    if (absent.size() != missing) {
        collector.add(failed, {},
                      fmt::format("the host lacks {}. Compare the output of ibv_devinfo with another host's. {}",
                                  count_of(missing, "active RDMA port"), evidence),
                      system.closed_ports.empty() ? too_few : no_access);
        return;
    }
    for (const RdmaPort& port : absent) {
        const auto closed = std::ranges::find(system.closed_ports, port.pci(), &RdmaPort::pci);
        if (closed != system.closed_ports.end()) {
            collector.add(failed, label_of(*closed),
                          fmt::format("the device cannot be opened. {} {}", access_fix, evidence), no_access);
        } else {
            collector.add(failed, {fmt::format("NIC {} ({} on other hosts)", port.pci(), port.device)},
                          "the NIC is missing. Look for it in lspci and dmesg, and reseat it. " + evidence, too_few);
        }
    }
}

CheckResults summarize_ports(const HostState& host, const Peers& peers, const ResultCollector& collector) {
    const System& system = host.system;
    const std::size_t used = ports_in_use(host).size();
    const std::string in_use = count_of(used, "active port") + " for NCCL";
    const std::string closed = count_of(system.closed_ports.size(), "port");
    const std::string summary =
        system.closed_ports.empty() ? in_use : fmt::format("{}; this job cannot open the other {}", in_use, closed);
    CheckResults results = collector.results(summary);
    if (results[0].status == failed) return results;
    if (system.ports.empty() && results[0].status == ok) {
        results = {{not_applicable, "no RDMA device"}};
        if (!system.nvswitch_devices.empty())
            results = {{note,
                        "the only RDMA ports manage the NVSwitches, and lead to no other host. For a job on several "
                        "hosts, set NCCL_IB_DISABLE=1 so that NCCL does not choose them."}};
        if (!system.closed_ports.empty())
            results = {{note, fmt::format("sysfs shows {}, but this job can open none. Load ib_uverbs, or give the "
                                          "container the devices in /dev/infiniband.",
                                          closed)}};
    }
    if (static_cast<double>(used) < peers.best("ports")) {
        if (results[0].status >= ok) results.clear();
        results.push_back({note, fmt::format("{}, but another host has {}. Compare the output of ibv_devinfo on both.",
                                             in_use, peers.best("ports"))});
    } else if (results[0].status == note && used > 0) {
        results.push_back({ok, summary});
    }
    return results;
}

}  // namespace

void add_rdma_metrics(const HostState& host, Peers& peers) {
    const auto add = [&](std::string_view what, const RdmaPort& port, double value) {
        peers.add(metric_by_name(what, port), value);
        peers.add(metric_by_address(what, port), value);
    };
    for (const RdmaPort& port : host.system.ports) {
        if (!port.state.empty()) add("up", port, port.is_active() ? 1 : 0);
    }
    for (const IdleAdapter& adapter : host.system.idle_adapters) peers.add("idle " + adapter.pci, 1);
    const std::vector<RdmaPort> used = ports_in_use(host);
    for (const RdmaPort& port : used) {
        add("rate", port, port.rate_gbps);
        peers.add(board_rate_metric(port), port.rate_gbps);
    }
    peers.add("ports", static_cast<double>(used.size()));
    peers.hosts_by_ports[used.size()].push_back(&host);
}

CheckResults check_rdma_ports(const HostState& host, const Peers& peers) {
    if (!host.system.rdma_problem.empty()) return {{unchecked, host.system.rdma_problem}};
    ResultCollector collector(0);
    const HostState* const fuller = peer_with_more_ports(host, peers);
    const std::vector<RdmaPort> used = ports_in_use(host);
    const std::size_t known =
        used.size() + judge_states(host, peers, fuller != nullptr, collector) + judge_adapters(host, peers, collector);
    const std::size_t expected = fuller == nullptr ? 0 : ports_in_use(*fuller).size();
    if (fuller != nullptr && known < expected) report_missing(host, *fuller, expected - known, collector);
    for (const RdmaPort& port : used) judge_rate(port, peers, collector);
    return summarize_ports(host, peers, collector);
}

}  // namespace rollcall::preflight
