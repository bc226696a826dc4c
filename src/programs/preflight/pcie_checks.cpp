#include <fmt/format.h>

#include <algorithm>

#include "programs/preflight/checks.hpp"
#include "programs/preflight/port_selection.hpp"

namespace rollcall::preflight {
namespace {

struct PciCard {
    PartLabel label;
    std::string slot;  ///< identifies the same position on a peer host
    PciAttachment pcie;
    bool is_gpu = false;
};

std::vector<PciCard> cards_of(const HostState& host) {
    std::vector<PciCard> cards;
    cards.reserve(host.gpus.size());
    for (const GpuState& gpu : host.gpus)
        cards.push_back({label_of(gpu), fmt::format("slot {}", cards.size()), gpu.pcie, true});
    for (const RdmaPort& port : ports_in_use(host)) {
        // Software RoCE has no card.
        if (!port.pcie.link.model.empty()) cards.push_back({label_of(port), "slot " + port.name(), port.pcie});
    }
    return cards;
}

/// One link on the way from a card to its CPU.
struct PathLink {
    PartLabel label;
    std::string slot;
    PciLink link;
    bool is_gpu = false;
    bool is_uplink = false;

    std::string kind() const { return fmt::format("width {} x{}", link.model, link.full_width); }
    /// Only hosts that are built alike have the same device at the same address.
    std::string here(std::string_view what) const { return fmt::format("{} {} {}", what, link.model, link.address); }
};

/// A link that several cards share is listed once, and is named by its switch and not by the healthy cards.
std::vector<PathLink> links_of(const HostState& host) {
    std::vector<PathLink> links;
    std::set<std::string> switches;
    for (const PciCard& card : cards_of(host)) {
        links.push_back({card.label, card.slot, card.pcie.link, card.is_gpu});
        std::string slot = card.slot;
        for (const PciLink& uplink : card.pcie.uplinks) {
            slot += " up";
            if (switches.insert(uplink.address).second)
                links.push_back({{"PCIe switch " + uplink.address}, slot, uplink, false, true});
        }
    }
    return links;
}

/// A slot that is narrow on every host was built that way.
bool is_narrower_than_built(const HostState& host, const PathLink& each, const Peers& peers) {
    const int width = each.link.width;
    if (width < peers.majority(each.here("width")) || (peers.hosts == 2 && width < peers.best(each.here("width"))))
        return true;
    // A host has too few switches for a majority.
    const double usual = each.is_uplink && peers.job_hosts == 1 ? peers.best(each.kind()) : peers.majority(each.kind());
    return width < usual && (peers.job_hosts == 1 ? !host.system.is_virtual : width < peers.best(each.slot));
}

CheckResult judge_width(const HostState& host, const PathLink& each, const Peers& peers) {
    const std::string problem = fmt::format("the {} runs at x{} instead of x{}.",
                                            each.is_uplink ? "link from the switch towards the CPU" : "PCIe link",
                                            each.link.width, each.link.full_width);
    if (!is_narrower_than_built(host, each, peers))
        return {CheckStatus::note, problem + " The slot may be wired that way."};
    const Diagnosis diagnosis =
        part_fault(fmt::format("PCIe link{} at x{} instead of x{}", each.is_uplink ? " of a switch" : "",
                               each.link.width, each.link.full_width),
                   each.is_uplink ? "reseat the switch's board and cables" : "reseat the card and its riser");
    return diagnosed(
        CheckStatus::failed,
        problem + (each.is_uplink ? " Reseat the switch's board and its cables. This slows every GPU and NIC that "
                                    "lspci -t shows behind the switch."
                                  : " Reseat the card and its riser. Other cards of this model have a wider link."),
        with_figure(diagnosis, each.link.width, "lanes", each.link.full_width));
}

CheckResult judge_speed(const PathLink& each, const Peers& peers) {
    const std::string problem =
        fmt::format("the PCIe link runs at {} GT/s instead of {}", each.link.speed_gts, each.link.full_speed_gts);
    if (each.is_gpu) return {CheckStatus::note, problem + ", which is normal for an idle GPU"};
    const std::string metric = each.here("speed");
    if (each.link.speed_gts >= (peers.hosts == 2 ? peers.best(metric) : peers.majority(metric)))
        return {CheckStatus::note, problem + ". Check the slot's setting in the BIOS."};
    return diagnosed(
        CheckStatus::failed,
        problem + ". Check the slot's setting in the BIOS, and reseat the card. It is faster on other hosts.",
        with_figure(part_fault("PCIe link slower than on other hosts", "check the BIOS, and reseat the card"),
                    each.link.speed_gts, "GT/s", peers.best(metric)));
}

}  // namespace

void add_pcie_metrics(const HostState& host, Peers& peers) {
    std::optional<bool> acs_is_off;
    for (const PciCard& card : cards_of(host)) {
        const Reading& ports = card.pcie.redirecting_ports;
        if (ports.is_known()) acs_is_off = acs_is_off.value_or(true) && ports.value == 0;
    }
    for (const PathLink& each : links_of(host)) {
        if (each.link.width == 0) continue;
        for (const std::string& metric : {each.kind(), each.slot, each.here("width")})
            peers.add(metric, each.link.width);
        peers.add(each.here("speed"), each.link.speed_gts);
    }
    if (acs_is_off && !host.system.is_virtual) peers.add("acs is off", *acs_is_off ? 1 : 0);
}

CheckResults check_pcie(const HostState& host, const Peers& peers) {
    const std::vector<PathLink> links = links_of(host);
    if (links.empty()) return without_gpus(host);
    ResultCollector collector(links.size());
    if (host.gpus.empty() && host.system.expects_gpus)
        collector.add(CheckStatus::unchecked, {"the GPUs"}, without_gpus(host)[0].text);
    for (const PathLink& each : links) {
        const PciLink& link = each.link;
        CheckResult result;
        if (link.width == 0 || link.full_width == 0) {
            result = {CheckStatus::unchecked, "sysfs does not show the link's width"};
        } else if (link.width < link.full_width) {
            result = judge_width(host, each, peers);
        } else if (link.speed_gts > 0 && link.speed_gts < link.full_speed_gts) {
            result = judge_speed(each, peers);
        }
        if (result.status != CheckStatus::ok) collector.add(result.status, each.label, result.text, result.diagnosis);
    }
    return collector.results("every link runs at its full width");
}

CheckResults check_acs(const HostState& host, const Peers& peers) {
    if (host.system.is_virtual) return {{CheckStatus::not_applicable, "a virtual machine needs ACS on"}};
    const std::vector<PciCard> cards = cards_of(host);
    if (cards.size() == 1) return {{CheckStatus::not_applicable, "there is only one device"}};
    const bool is_outlier = peers.majority("acs is off") > 0;
    ResultCollector collector(cards.size());
    for (const PciCard& card : cards) {
        if (!collector.has_value(card.pcie.redirecting_ports, card.label) || card.pcie.redirecting_ports.value == 0)
            continue;
        collector.add(
            is_outlier ? CheckStatus::failed : CheckStatus::note, card.label,
            fmt::format("ACS on a PCIe switch sends peer traffic through the CPU{}. Unless the platform needs it, turn "
                        "off ACS or the IOMMU in the BIOS.",
                        is_outlier ? ", unlike on most hosts" : ""),
            setup_problem("PCIe ACS is on, unlike on most hosts", "turn off ACS in the BIOS"));
    }
    return collector.results("off on the PCIe switches", "no PCIe switch");
}

}  // namespace rollcall::preflight
