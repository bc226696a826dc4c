#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/fault_text.hpp"
#include "nccl/links.hpp"

namespace fake_gpu {

enum class FaultKind {
    none,
    flip,
    drop,
    stale,
    swap,
    overrun,
    underrun,
    input,
    omit,
    twice,
    error,
    async,
    hang,
    slow,
    init_error,
    init_hang,
    destroy_hang,
    init_twice,
    split_trade,
    split_stray
};

/// FAKE_NCCL_FAULT, as it applies to one rank of one communicator.
class Fault {
public:
    /// What is done to one call.
    struct Injection {
        FaultKind fault_kind = FaultKind::none;
        bool is_skipped = false;     ///< the call matches, but after= or times= lets it through
        std::span<std::byte> range;  ///< of the output, beside it, or of the input
        std::vector<std::byte> saved;

        bool does(FaultKind what) const { return fault_kind == what && !is_skipped; }
    };

    struct Target {
        int rank;
        int physical_gpu;
        int ordinal;                      ///< of the communicators that the process has created on that GPU, from 0
        std::optional<bool> spans_hosts;  ///< known once it is connected, as are the rest
        bool uses_nvlink = false;         ///< to another host
        bool uses_network = false;
        std::vector<std::string> nics;  ///< that carry its data
    };

    /// The first of the listed faults that applies to it.
    static Fault of(const Target& target);

    /// Whether any call, or the creation or the closing, may suffer this harm.
    bool does(FaultKind what) const { return fault_kind_ == what; }

    /// Whether it can be aimed only once the call's algorithm is chosen.
    bool needs_choice() const { return algorithm_ || protocol_ || channels_; }

    /// Called in the order of the calls, by the thread that makes or replays them. Sets the call's weight for omit and
    /// double.
    Injection aim(Call& call);

    /// Called on the stream, on either side of the call's work.
    void before(Injection& injection) const;
    void after(const Injection& injection);
    std::chrono::microseconds added_time(const Injection& injection) const;

    /// NCCL's warning for a failed RDMA completion. Empty unless the fault has a status.
    std::string completion_warning() const;

private:
    Fault() = default;
    Fault(FaultText& text, const Target& target);

    static bool applies_to(FaultText& text, const Target& target);
    bool selects(const Signature& signature, std::size_t bytes) const;

    FaultKind fault_kind_ = FaultKind::none;
    std::optional<Kind> kind_;
    std::optional<Op> op_;
    std::optional<Type> type_;
    std::optional<Algorithm> algorithm_;
    std::optional<Protocol> protocol_;
    std::optional<std::uint64_t> channels_;
    int physical_gpu_ = 0;
    std::optional<bool> under_load_;
    std::string once_;
    std::optional<std::uint64_t> bytes_;
    std::optional<std::uint64_t> us_;
    std::optional<std::uint64_t> status_;
    std::string peer_;
    FaultWindow window_;
    std::uint64_t offset_ = 0;
    std::uint64_t bit_ = 0;
    std::uint64_t length_ = 0;

    std::uint64_t matches_ = 0;
    std::vector<std::byte> previous_;
};

struct QueuedCall {
    Call call;
    Fault::Injection injection;
};

}  // namespace fake_gpu
