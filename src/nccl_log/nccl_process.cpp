#include "nccl_log/nccl_process.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/text.hpp"
#include "nccl_log/torn_lines.hpp"

namespace rollcall {
namespace {

struct NetworkKind {
    std::string_view name_begins;
    std::string_view kind;
};

constexpr NetworkKind network_kinds[] = {{"IB", "rdma"}, {"Socket", "sockets"}, {"FastSocket", "sockets"}};
constexpr NetworkKind provider_kinds[] = {{"efa", "rdma"}, {"cxi", "rdma"},    {"verbs", "rdma"},
                                          {"opx", "rdma"}, {"tcp", "sockets"}, {"sockets", "sockets"}};

std::string kind_among(const auto& kinds, std::string_view name) {
    for (const NetworkKind& each : kinds) {
        if (name.starts_with(each.name_begins)) return std::string(each.kind);
    }
    return "";
}

std::string_view up_to(std::string_view text, std::string_view stops) {
    return text.substr(0, text.find_first_of(stops));
}

/// `10.0.0.2`, from text that begins `eth0:10.0.0.2<0>`.
std::string_view address_of_interface(std::string_view text) { return text_after(up_to(text, "< "), ":").value_or(""); }

/// NCCL writes the address 0000:18:00.0 as the hexadecimal number 18000.
std::string pci_address(std::string_view bus_id) {
    std::uint64_t id = 0;
    if (std::from_chars(bus_id.data(), bus_id.data() + bus_id.size(), id, 16).ec != std::errc{}) return "";
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", id >> 20, (id >> 12) & 0xff, (id >> 4) & 0xff, id & 0xf);
}

void keep_first(std::string& value, const std::string& other) {
    if (value.empty()) value = other;
}

}  // namespace

std::string NcclRank::between_hosts() const {
    if (nodes == 1) return "none";
    return used_network || nodes > 1 ? network_kind : "";
}

int NcclRank::communicator_count() const {
    int count = 0;
    for (const auto& [ranks, each] : communicators) count += each;
    return count;
}

void NcclProcess::take(const NcclLine& line) {
    ++lines_by_device_[line.device];
    if (take_connection(line) || take_communicator(line) || take_nvls(line)) return;
    if (line.text.starts_with("NCCL version ") || line.text.starts_with("RCCL version "))
        common_.version = nccl_version_in(line.text);
    if (const auto device = devices_.find(line.device); device != devices_.end() &&
                                                        device->second.communicators.empty() &&
                                                        line.text.starts_with("Connected all rings"))
        device->second.connected_eagerly = true;
    take_network(line.text);
    take_plugin(line.text);
}

void NcclProcess::merge(const NcclProcess& other) {
    for (const auto field : {&NcclRank::version, &NcclRank::network, &NcclRank::why_no_rdma, &NcclRank::plugin})
        keep_first(common_.*field, other.common_.*field);
    common_.hcas.insert(other.common_.hcas.begin(), other.common_.hcas.end());
    common_.shows_communicators |= other.common_.shows_communicators;
    keep_first(provider_, other.provider_);
    has_gdr_hca_ |= other.has_gdr_hca_;
    has_plain_hca_ |= other.has_plain_hca_;
    addresses_.insert(other.addresses_.begin(), other.addresses_.end());
    for (const auto& [number, lines] : other.lines_by_device_) lines_by_device_[number] += lines;
    for (const auto& [number, more] : other.devices_) {
        Device& device = devices_[number];
        for (const auto& [claim, lines] : more.claims) device.claims[claim] += lines;
        for (const auto& [size, count] : more.communicators) device.communicators[size] += count;
        keep_first(device.bus_id, more.bus_id);
        device.largest = std::max(device.largest, more.largest);
        device.nodes = std::max(device.nodes, more.nodes);
        device.begun += more.begun;
        device.live_handles.insert(more.live_handles.begin(), more.live_handles.end());
        device.has_direct |= more.has_direct;
        device.has_indirect |= more.has_indirect;
        device.connected_eagerly |= more.connected_eagerly;
        device.nvls = std::max(device.nvls, more.nvls);
    }
}

// `Channel 00/0 : 3[3] -> 11[3] [send] via NET/IB/2/GDRDMA`
bool NcclProcess::take_connection(const NcclLine& line) {
    const std::string_view text = line.text;
    const auto via = text_after(text, " via ");
    if (!via || !(text.starts_with("Channel ") || text.starts_with("Ring ") || text.starts_with("CollNet ")))
        return false;
    Device& device = devices_[line.device];
    const bool is_the_target = mentions(text, "[receive]") && mentions(text, " -> ");
    if (const auto rank = number_after(text, is_the_target ? " -> " : " : ")) ++device.claims[{0, *rank}];

    const std::string_view path = text_after(*via, "NET/").value_or("");
    if (!mentions(path, "/")) return true;
    (mentions(path, "/GDRDMA") ? device.has_direct : device.has_indirect) = true;
    if (common_.network.empty() && via->starts_with("NET/")) common_.network = up_to(path, "/");
    return true;
}

// `comm 0x55d0 rank 3 nranks 16 cudaDev 3 ... - Init COMPLETE`, and `comm 0x55d0 rank 3 nRanks 16 nNodes 2 ...`
bool NcclProcess::take_communicator(const NcclLine& line) {
    const std::string_view text = text_after(line.text, "comm ").value_or("");
    const auto rank = number_after(text, " rank ");
    const auto ranks = number_after(text, mentions(text, " nRanks ") ? " nRanks " : " nranks ");
    if (!rank || !ranks || *rank >= *ranks) return false;
    const auto nodes = number_after(text, " nNodes ");
    const bool begins = mentions(text, "- Init START");
    const bool is_created = mentions(text, "- Init COMPLETE");
    const bool is_closed = mentions(text, "- Destroy COMPLETE") || mentions(text, "- Abort COMPLETE");
    if (!nodes && !begins && !is_created && !is_closed) return false;

    Device& device = devices_[number_after(text, " cudaDev ").value_or(line.device)];
    ++device.claims[{*ranks, *rank}];
    device.largest = std::max(device.largest, *ranks);
    if (device.bus_id.empty()) device.bus_id = pci_address(text_after(text, " busId ").value_or(""));
    device.nodes = std::max(device.nodes, nodes.value_or(-1));
    if (begins) ++device.begun;
    if (is_created) ++device.communicators[*ranks];
    if (is_created) device.live_handles.emplace(up_to(text, " "));
    if (is_closed) device.live_handles.erase(std::string(up_to(text, " ")));
    if (begins || is_created) common_.shows_communicators = true;
    return true;
}

// Support for multicast is not enough. Only the number of channels shows that the communicator can use NVLS.
bool NcclProcess::take_nvls(const NcclLine& line) {
    const std::string_view text = line.text;
    const auto advance_to = [&](Nvls stage) {
        Nvls& nvls = devices_[line.device].nvls;
        nvls = std::max(nvls, stage);
        return true;
    };
    if (text.starts_with("NVLS multicast support is not available")) return advance_to(Nvls::off);
    if (const std::size_t at = text.find(" nvls channels"); at != std::string_view::npos) {
        const auto channels = to_number<int>(text.substr(0, at).substr(text.substr(0, at).rfind(' ') + 1));
        return channels && advance_to(*channels > 0 ? Nvls::available : Nvls::off);
    }
    if (!text.starts_with("NVLS comm ")) return false;
    const std::string_view handle = up_to(text_after(text, "comm ").value_or(""), " ");
    return advance_to(devices_[line.device].live_handles.contains(handle) ? Nvls::used : Nvls::set_up);
}

void NcclProcess::take_network(std::string_view text) {
    const auto explain = [&](std::string_view why) {
        if (common_.why_no_rdma.empty()) common_.why_no_rdma = why;
    };
    const auto listens_on = [&](std::string_view marker) {
        const std::string_view address = address_of_interface(text_after(text, marker).value_or(""));
        if (!address.empty()) addresses_.emplace(address);
    };
    if (text.starts_with("Using network ")) {
        common_.network = text_after(text, "network ").value_or("");
        common_.shows_communicators = true;
    } else if (text.starts_with("NET/IB : Using")) {
        std::string_view list = up_to(text, ";");
        while (const auto rest = text_after(list, "]")) {
            list = *rest;
            if (mentions(up_to(list, " "), ":")) common_.hcas.emplace(up_to(list, " "));
        }
        listens_on("OOB ");
    } else if (text.starts_with("NET/IB : No device found")) {
        common_.hcas.emplace("none");
        explain("it found no RDMA device that it may use");
    } else if (text.starts_with("Bootstrap") || text.starts_with("NET/Socket : Using")) {
        listens_on("Using ");
    } else if (mentions(text, "Failed to open libibverbs") || text.ends_with(" not open libibverbs.so.1")) {
        // From 2.30, NCCL logs a line for each library name that it tries, and this name is the last.
        explain("it could not load libibverbs");
    } else if (text.starts_with("NCCL_IB_DISABLE set by") && number_after(text, " to ").value_or(0) != 0) {
        explain("NCCL_IB_DISABLE is set");
    } else if (mentions(text, "GPU Direct RDMA ") && mentions(text, " for HCA ")) {
        (mentions(text, "Enabled") ? has_gdr_hca_ : has_plain_hca_) = true;
    } else if (text.starts_with("NET/OFI Selected ")) {
        provider_ = up_to(text_after(text, "rovider is ").value_or(""), " ,;");
    }
}

void NcclProcess::take_plugin(std::string_view text) {
    if (!text.starts_with("NET/Plugin")) return;
    if (const auto name = text_after(text, "Loaded net plugin ")) {
        common_.plugin = name->substr(0, name->rfind(" (v"));
    } else if (mentions(text, "No plugin found") || mentions(text, "Could not find") ||
               mentions(text, "Using internal")) {
        if (common_.plugin.empty()) common_.plugin = "none";
    }
}

std::string NcclProcess::network_kind() const {
    if (common_.network.empty()) return "";
    if (std::string kind = kind_among(network_kinds, common_.network); !kind.empty()) return kind;
    if (!provider_.empty()) return kind_among(provider_kinds, provider_);
    // NCCL looks for HCAs only when no plugin starts, so any that are listed are the plugin's.
    return common_.hcas.size() > common_.hcas.count("none") ? "rdma" : "";
}

// A line that is made of two lines' halves can give a process another's device. That device has next to no lines,
// unlike the real one. Device 0 also gets the lines of threads that have chosen no device, so its claims are counted
// too.
std::set<int> NcclProcess::devices_of_torn_lines() const {
    std::set<int> doubtful;
    bool has_real_one = false;
    for (const auto& [number, device] : devices_) {
        const std::uint64_t lines = lines_by_device_.contains(number) ? lines_by_device_.at(number) : 0;
        std::uint64_t claims = 0;
        for (const auto& [claim, count] : device.claims) claims += count;
        if (lines <= most_torn_lines || (number == 0 && claims <= 1)) doubtful.insert(number);
        has_real_one |= lines >= fewest_lines_of_a_process && claims > 1;
    }
    return has_real_one ? doubtful : std::set<int>{};
}

RankClaims NcclProcess::claims(int device) const {
    const auto found = devices_.find(device);
    return found == devices_.end() ? RankClaims{} : found->second.claims;
}

std::vector<NcclRank> NcclProcess::ranks() const {
    NcclRank common = common_;
    common.network_kind = network_kind();
    if (common.network_kind != "sockets") common.why_no_rdma.clear();
    if (common.hcas.size() > 1) common.hcas.erase("none");
    const bool is_built_in = common.network == "IB" || common.network == "Socket";
    if (is_built_in && !common.plugin.empty() && common.plugin != "none") common.plugin += " (not in use)";
    if (has_plain_hca_ && !has_gdr_hca_) common.gdr = "off";
    if (devices_.empty()) return {common};

    const std::set<int> torn = devices_of_torn_lines();
    std::vector<NcclRank> ranks;
    for (const auto& [number, device] : devices_) {
        if (torn.contains(number)) continue;
        NcclRank& rank = ranks.emplace_back(common);
        rank.device = number;
        rank.bus_id = device.bus_id;
        rank.nvls = device.nvls;
        rank.nodes = device.largest == 1 ? 1 : device.nodes;
        rank.used_network = device.has_direct || device.has_indirect;
        if (rank.used_network) rank.gdr = !device.has_direct ? "off" : device.has_indirect ? "partial" : "on";
        rank.connected_eagerly = device.connected_eagerly;
        rank.communicators = device.communicators;
        rank.unfinished_communicators = std::max(device.begun - rank.communicator_count(), 0);
    }
    return ranks;
}

}  // namespace rollcall
