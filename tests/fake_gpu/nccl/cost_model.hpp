#pragma once

#include <optional>
#include <random>
#include <vector>

#include "cuda/clock.hpp"
#include "nccl/links.hpp"

namespace fake_gpu {

/// Whether a setting asks for times that depend on the choice.
bool has_cost_model();

/// NCCL's nBytes: the size of the larger buffer.
std::size_t tuned_bytes(const Signature& call, int ranks);

/// How long calls take on one communicator. The figures are invented.
class CostModel {
public:
    explicit CostModel(const Links& links);

    bool is_on() const { return is_on_; }

    /// What NCCL expects, with its own number of channels. It is the true time, unless a gain is planted.
    double estimate_us(const Signature& call, Algorithm algorithm, Protocol protocol) const;

    /// Of the call's choice, for which NCCL itself would take `own_channels`. NCCL's default takes `default_us`.
    double true_us(const Signature& call, int own_channels, double default_us) const;

    /// Of one collective, or of one group's sends and receives. Each use advances the noise and the drift.
    Duration next_duration(std::span<const Call> calls);

private:
    struct Gain {
        Algorithm algorithm;
        std::optional<Protocol> protocol;
        std::optional<std::uint64_t> channels;
        std::optional<Kind> kind;
        std::uint64_t from_bytes;
        std::uint64_t to_bytes;
        double percent;
    };

    const Links& links_;
    bool is_on_;
    std::vector<Gain> gains_;
    double noise_percent_;
    double drift_percent_;
    std::mt19937_64 random_;
    std::uint64_t steps_ = 0;
};

}  // namespace fake_gpu
