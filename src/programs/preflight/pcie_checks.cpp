#include <fmt/format.h>

#include <algorithm>

#include "programs/preflight/checks.hpp"

namespace rollcall::preflight {
namespace {

struct PciCard {
    std::string label;
    std::string slot;  ///< identifies the same position on a peer host
    PciLink link;
    bool is_gpu = false;

    std::string kind() const { return fmt::format("width {} x{}", link.model, link.full_width); }
};

std::vector<PciCard> cards_of(const HostState& host) {
    std::vector<PciCard> cards;
    cards.reserve(host.gpus.size());
    for (const GpuState& gpu : host.gpus)
        cards.push_back({label_of(gpu), fmt::format("slot {}", cards.size()), gpu.link, true});
    for (const RdmaPort& port : ports_in_use(host)) {
        // Software RoCE has no card.
        if (!port.link.model.empty()) cards.push_back({label_of(port), "slot " + port.name(), port.link});
    }
    return cards;
}

}  // namespace

void add_pcie_metrics(const HostState& host, Peers& peers) {
    std::optional<bool> acs_is_off;
    for (const PciCard& card : cards_of(host)) {
        const Reading& ports = card.link.redirecting_ports;
        if (ports.is_known()) acs_is_off = acs_is_off.value_or(true) && ports.value == 0;
        if (card.link.width == 0) continue;
        peers.add(card.kind(), card.link.width);
        peers.add(card.slot, card.link.width);
    }
    if (acs_is_off && !host.system.is_virtual) peers.add("acs is off", *acs_is_off ? 1 : 0);
}

CheckResults check_pcie(const HostState& host, const Peers& peers) {
    const std::vector<PciCard> cards = cards_of(host);
    if (cards.empty()) return without_gpus(host);
    ResultCollector collector(cards.size());
    if (host.gpus.empty() && host.system.expects_gpus)
        collector.add(CheckStatus::unchecked, "the GPUs", without_gpus(host)[0].text);
    for (const PciCard& card : cards) {
        const PciLink& link = card.link;
        if (link.width == 0 || link.full_width == 0) {
            collector.add(CheckStatus::unchecked, card.label, "sysfs does not show the link's width");
        } else if (link.width < link.full_width) {
            // A slot that is narrow on every host was built that way.
            const bool is_outlier =
                link.width < peers.majority(card.kind()) &&
                (peers.job_hosts == 1 ? !host.system.is_virtual : link.width < peers.best(card.slot));
            collector.add(
                is_outlier ? CheckStatus::failed : CheckStatus::note, card.label,
                fmt::format("the PCIe link runs at x{} instead of x{}. {}", link.width, link.full_width,
                            is_outlier ? "Reseat the card and its riser. Most cards of this model have a wider link."
                                       : "The slot may be wired that way."));
        } else if (link.speed_gts > 0 && link.speed_gts < link.full_speed_gts) {
            collector.add(
                CheckStatus::note, card.label,
                fmt::format(
                    "the PCIe link runs at {} GT/s instead of {}{}", link.speed_gts, link.full_speed_gts,
                    card.is_gpu ? ", which is normal for an idle GPU" : ". Check the slot's setting in the BIOS."));
        }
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
        if (!collector.has_value(card.link.redirecting_ports, card.label) || card.link.redirecting_ports.value == 0)
            continue;
        collector.add(
            is_outlier ? CheckStatus::failed : CheckStatus::note, card.label,
            fmt::format("ACS on a PCIe switch sends peer traffic through the CPU{}. Unless the platform needs it, turn "
                        "off ACS or the IOMMU in the BIOS.",
                        is_outlier ? ", unlike on most hosts" : ""));
    }
    return collector.results("off on the PCIe switches", "no PCIe switch");
}

}  // namespace rollcall::preflight
