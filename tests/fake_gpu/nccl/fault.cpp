#include "nccl/fault.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "common/machine.hpp"
#include "cuda/load.hpp"

namespace fake_gpu {
namespace {

// Values of ibv_wc_status.
constexpr std::uint64_t local_protection = 4;
constexpr std::uint64_t retries_exceeded = 12;

constexpr auto harm_names = std::to_array<std::string_view>(
    {"none",       "flip",      "drop",         "stale",      "swap",        "overrun",    "underrun",
     "input",      "omit",      "double",       "error",      "async",       "hang",       "slow",
     "init-error", "init-hang", "destroy-hang", "init-twice", "split-trade", "split-stray"});

constexpr auto reach_names = std::to_array<std::string_view>({"local", "remote"});

constexpr auto load_names = std::to_array<std::string_view>({"0", "1"});

constexpr auto path_names = std::to_array<std::string_view>({"nvlink", "network"});

bool harms_memory(FaultKind fault_kind) { return fault_kind >= FaultKind::flip && fault_kind <= FaultKind::input; }
bool harms_contribution(FaultKind fault_kind) {
    return fault_kind == FaultKind::omit || fault_kind == FaultKind::twice;
}

}  // namespace

Fault Fault::of(const Target& target) {
    Fault chosen;
    for (FaultText& text : FaultText::all_of("FAKE_NCCL_FAULT")) {
        Fault fault(text, target);
        if (chosen.does(FaultKind::none)) chosen = std::move(fault);
    }
    return chosen;
}

Fault::Fault(FaultText& text, const Target& target)
    : fault_kind_(text.kind<FaultKind>(harm_names)),
      kind_(text.choice<Kind>("call", kind_names)),
      op_(text.choice<Op>("op", op_names)),
      type_(text.choice<Type>("type", type_names)),
      algorithm_(text.choice<Algorithm>("algo", algorithm_names)),
      protocol_(text.choice<Protocol>("proto", protocol_names)),
      channels_(text.number("channels", 1)),
      physical_gpu_(target.physical_gpu),
      under_load_(text.choice<bool>("load", load_names)),
      once_(text.word("once").value_or("")),
      bytes_(text.number("bytes")),
      us_(text.number("us")),
      window_(text.window()),
      offset_(text.number("offset").value_or(0)),
      bit_(text.number("bit").value_or(0)),
      length_(text.number("length", 1).value_or(256)) {
    if (fault_kind_ == FaultKind::async) {
        status_ = text.number("status");
        peer_ = text.word("peer").value_or("127.0.0.1");
    }
    const bool applies = applies_to(text, target);
    text.refuse_other_keys();
    if (us_.has_value() != (fault_kind_ == FaultKind::slow) || kind_ == Kind::window) text.refuse();
    if (status_ && status_ != local_protection && status_ != retries_exceeded) text.refuse();
    if (!applies) fault_kind_ = FaultKind::none;
    if (fault_kind_ == FaultKind::flip || fault_kind_ == FaultKind::input) {
        offset_ += bit_ / 8;
        bit_ %= 8;
    }
}

bool Fault::applies_to(FaultText& text, const Target& target) {
    const auto rank = text.number("rank");
    const auto ordinal = text.number("comm");
    const auto spans_hosts = text.choice<bool>("peers", reach_names);
    const auto nic = has_machine() ? text.word("nic") : std::nullopt;
    const auto path = text.choice<Path>("path", path_names);
    return text.applies_to(target.physical_gpu) && (!rank || std::cmp_equal(*rank, target.rank)) &&
           (!ordinal || std::cmp_equal(*ordinal, target.ordinal)) &&
           (!spans_hosts || spans_hosts == target.spans_hosts) && (!nic || std::ranges::count(target.nics, *nic) > 0) &&
           (!path || (path == Path::nvlink ? target.uses_nvlink : target.uses_network));
}

bool Fault::selects(const Signature& signature, std::size_t bytes) const {
    const auto [algorithm, protocol, channels] = signature.choice;
    if (needs_choice() && !signature.choice.is_made()) return false;
    if (algorithm_.value_or(algorithm) != algorithm || protocol_.value_or(protocol) != protocol) return false;
    if (channels_ && std::cmp_not_equal(*channels_, channels)) return false;
    if (under_load_ && *under_load_ != has_products(physical_gpu_)) return false;
    if (harms_contribution(fault_kind_) && signature.op == Op::none) return false;
    if ((harms_contribution(fault_kind_) || harms_memory(fault_kind_)) && offset_ >= bytes) return false;
    return kind_.value_or(signature.kind) == signature.kind && op_.value_or(signature.op) == signature.op &&
           type_.value_or(signature.type) == signature.type && bytes_.value_or(bytes) == bytes;
}

Fault::Injection Fault::aim(Call& call) {
    const std::span<std::byte> buffer = fault_kind_ == FaultKind::input ? call.input : call.output;
    // A rank that contributes to a reduce may have no output of its own.
    const std::size_t bytes = harms_contribution(fault_kind_) ? call.signature.chunk_bytes() : buffer.size();
    if (fault_kind_ == FaultKind::none || !selects(call.signature, bytes)) return {};
    Injection injection{.fault_kind = fault_kind_, .is_skipped = !window_.contains(matches_++)};
    std::error_code ignored;
    if (!injection.is_skipped && !once_.empty())
        injection.is_skipped = !std::filesystem::create_directory(once_, ignored);

    const std::size_t element = size_of(call.signature.type);
    if (fault_kind_ == FaultKind::overrun || fault_kind_ == FaultKind::underrun) {
        injection.range = {fault_kind_ == FaultKind::overrun ? buffer.data() + bytes : buffer.data() - length_,
                           length_};
    } else if (harms_memory(fault_kind_)) {
        const std::size_t room = bytes - offset_;
        const std::size_t length = fault_kind_ == FaultKind::swap ? 2 * std::min(length_, room / 2 / element * element)
                                                                  : std::min(length_, room);
        injection.range = buffer.subspan(offset_, length);
    } else if (harms_contribution(fault_kind_) && !injection.is_skipped) {
        const std::size_t end = offset_ + std::min(length_, bytes - offset_);
        call.weight = {.begin = offset_ / element * element,
                       .end = (end + element - 1) / element * element,
                       .times = fault_kind_ == FaultKind::omit ? 0U : 2U};
    }
    return injection;
}

void Fault::before(Injection& injection) const {
    if (injection.does(FaultKind::input)) injection.range.front() ^= std::byte{1} << bit_;
    if (injection.does(FaultKind::drop)) injection.saved.assign(injection.range.begin(), injection.range.end());
}

void Fault::after(const Injection& injection) {
    const auto range = injection.range;
    if (injection.does(FaultKind::flip)) range.front() ^= std::byte{1} << bit_;
    if (injection.does(FaultKind::drop)) std::ranges::copy(injection.saved, range.begin());
    if (injection.does(FaultKind::swap)) std::rotate(range.begin(), range.begin() + std::ssize(range) / 2, range.end());
    if (injection.does(FaultKind::overrun) || injection.does(FaultKind::underrun)) {
        for (std::byte& byte : range) byte = ~byte;
    }
    if (injection.fault_kind == FaultKind::stale) {
        std::vector fresh(range.begin(), range.end());
        if (!injection.is_skipped)
            std::copy_n(previous_.begin(), std::min(previous_.size(), range.size()), range.begin());
        previous_ = std::move(fresh);
    }
}

// As in src/transport/net_ib/p2p.cc of NCCL 2.30.7.
std::string Fault::completion_warning() const {
    if (!status_) return "";
    const bool is_local = status_ == local_protection;
    return fmt::format(
        "NET/IB: Got completion from peer {}<41354> with status={}({}) opcode=IBV_WC_SEND(0) vendor_err={}  hca mlx5_0",
        peer_, is_local ? "IBV_WC_LOC_PROT_ERR" : "IBV_WC_RETRY_EXC_ERR", *status_, is_local ? 81 : 129);
}

std::chrono::microseconds Fault::added_time(const Injection& injection) const {
    return std::chrono::microseconds(injection.does(FaultKind::slow) ? us_.value_or(0) : 0);
}

}  // namespace fake_gpu
