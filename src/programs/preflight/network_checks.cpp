#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/vendor.hpp"
#include "programs/preflight/checks.hpp"
#include "programs/preflight/port_selection.hpp"

namespace rollcall::preflight {
namespace {

using enum CheckStatus;

bool has_device_for(const HostState& host, const NameFilter& filter, const NameFilter::Entry& entry) {
    return std::ranges::any_of(host.system.ports,
                               [&](const RdmaPort& port) { return filter.matches(entry, port.device, port.number); });
}

bool names_nvswitch_device(const HostState& host, const NameFilter::Entry& entry) {
    return std::ranges::count(host.system.nvswitch_devices, entry.name) > 0;
}

bool offers_gpudirect(const System& system) { return system.has_peer_memory || system.driver_is_open; }

}  // namespace

void add_network_metrics(const HostState& host, Peers& peers) {
    if (!ports_in_use(host).empty()) peers.add("gpudirect", offers_gpudirect(host.system) ? 1 : 0);
    const NameFilter filter = hca_filter(host);
    for (const NameFilter::Entry& entry : filter.entries)
        peers.add("has " + entry.name, has_device_for(host, filter, entry) ? 1 : 0);
}

CheckResults check_ib_hca(const HostState& host, const Peers& peers) {
    const std::string setting = value_of(host.settings, "NCCL_IB_HCA");
    const std::vector<RdmaPort>& ports = host.system.ports;
    if (setting.empty()) return {{not_applicable, "not set"}};
    if (is_turned_off(host, {.link_layer = "InfiniBand"}))
        return {{not_applicable, "NCCL is told not to use InfiniBand or RoCE"}};
    if (!host.system.rdma_problem.empty()) return {{unchecked, host.system.rdma_problem}};
    if (std::ranges::any_of(ports, [](const RdmaPort& port) { return port.state.empty() || port.link_layer.empty(); }))
        return {{unchecked, "a port cannot be read"}};
    if (!ports.empty() && std::ranges::none_of(ports, &RdmaPort::is_ib_or_roce))
        return {{not_applicable, "it does not apply to these devices"}};

    const NameFilter filter(setting);
    std::vector<std::string> active;
    std::vector<std::string> chosen;
    for (const RdmaPort& port : ports) {
        if (!port.is_active() || !port.is_ib_or_roce()) continue;
        active.push_back(port.name());
        if (filter.selects(port.device, port.number)) chosen.push_back(port.name());
    }
    // A host that lacks ports has failed check_rdma_ports, and its setting is not at fault.
    const bool lacks_ports = peer_with_more_ports(host, peers) != nullptr;
    const bool selects_nvswitches = std::ranges::any_of(
        host.system.nvswitch_devices, [&](const std::string& device) { return filter.selects(device, 1); });
    const Diagnosis wrong_setting = setup_problem("NCCL_IB_HCA selects no usable port", "correct NCCL_IB_HCA");
    if (chosen.empty() && selects_nvswitches) {
        return {diagnosed(
            lacks_ports || active.empty() ? note : failed,
            fmt::format("NCCL_IB_HCA={} selects only ports that manage the NVSwitches, and lead to no other host. "
                        "Correct the setting. Other active ports: {}.",
                        setting, active.empty() ? "none" : list_of(active)),
            wrong_setting)};
    }
    if (chosen.empty()) {
        // A site-wide setting may also reach hosts that were never meant to have RDMA.
        const bool is_harmless = (ports.empty() || (filter.excludes && active.empty())) && peers.best("ports") == 0;
        return {diagnosed(
            is_harmless || lacks_ports ? note : failed,
            fmt::format("NCCL_IB_HCA={} selects no active port, so NCCL would use sockets. Correct the setting, "
                        "or bring the ports up. Active ports: {}.",
                        setting, active.empty() ? "none" : list_of(active)),
            wrong_setting)};
    }
    ResultCollector collector(0);
    for (const NameFilter::Entry& entry : filter.entries) {
        if (!filter.excludes && names_nvswitch_device(host, entry)) {
            collector.add(note, {fmt::format("NIC '{}'", entry.name)},
                          "NCCL_IB_HCA names it, but it only manages the NVSwitches. Take it out of the list.");
            continue;
        }
        if (filter.excludes || has_device_for(host, filter, entry)) continue;
        const bool is_outlier = !lacks_ports && (entry.port == NameFilter::any_port
                                                     ? peers.majority("has " + entry.name) > 0
                                                     : peers.majority("ports") > static_cast<double>(chosen.size()));
        collector.add(
            is_outlier ? failed : note, {fmt::format("NIC '{}'", entry.name)},
            is_outlier
                ? "the NIC is missing. Look for it in lspci and dmesg. NCCL_IB_HCA names it, and most hosts have it."
                : "NCCL_IB_HCA names it, but this host has no such device",
            part_fault("a NIC is missing", "look for it in lspci and dmesg"));
    }
    return collector.results("selects " + list_of(chosen, 16));
}

CheckResults check_socket_ifname(const HostState& host, const Peers& /*peers*/) {
    const std::string setting = value_of(host.settings, "NCCL_SOCKET_IFNAME");
    if (setting.empty()) return {{not_applicable, "not set"}};
    if (setting.size() == 1) return {{note, "NCCL ignores a value of one character"}};
    const std::vector<std::string>& running = host.system.interfaces;
    if (running.empty()) return {{unchecked, "no interface can be listed"}};
    const NameFilter filter(setting);
    std::vector<std::string> chosen;
    std::ranges::copy_if(running, std::back_inserter(chosen),
                         [&](const std::string& name) { return filter.selects(name); });
    if (chosen.empty()) {
        return {diagnosed(failed,
                          fmt::format("NCCL_SOCKET_IFNAME={} selects no interface that is running and has an address. "
                                      "Set it to one of these: {}.",
                                      setting, list_of(running)),
                          setup_problem("NCCL_SOCKET_IFNAME selects no interface", "correct NCCL_SOCKET_IFNAME"))};
    }
    if (std::ranges::count(chosen, "lo") > 0)
        return {{note, "selects " + list_of(chosen) + ", but other hosts cannot connect to lo"}};
    return {{ok, "selects " + list_of(chosen)}};
}

CheckResults check_gpudirect(const HostState& host, const Peers& peers) {
    const System& system = host.system;
    if (!system.rdma_problem.empty()) return {{unchecked, system.rdma_problem}};
    const std::vector<RdmaPort> used = ports_in_use(host);
    if (used.empty()) return {{not_applicable, "no RDMA port is in use"}};
    if (system.has_peer_memory) return {{ok, "a peer-memory module is loaded"}};
    if (system.driver_is_open)
        return {{note,
                 "no peer-memory module is loaded, so GPUDirect RDMA depends on DMA-BUF. Test it with allreduce_test "
                 "--require-transport gdr."}};
    if (std::ranges::none_of(used, &RdmaPort::is_ib_or_roce))
        return {{unchecked, "GPUDirect RDMA depends on the network plugin"}};
    if (system.driver.empty()) return {{unchecked, "/sys/module does not show the driver"}};
    const bool is_outlier = peers.majority("gpudirect") > 0;
    return {diagnosed(
        is_outlier ? failed : note,
        fmt::format("GPUDirect RDMA is not available{}, so traffic goes through host memory. Run modprobe {}.",
                    is_outlier ? ", unlike on most hosts" : "", gpu_vendor.peer_memory_module),
        setup_problem("no GPUDirect RDMA", fmt::format("run modprobe {}", gpu_vendor.peer_memory_module)))};
}

}  // namespace rollcall::preflight
