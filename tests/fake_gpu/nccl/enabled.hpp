#pragma once

#include <array>
#include <vector>

#include "nccl/links.hpp"
#include "nccl/names.hpp"

namespace fake_gpu {

/// The algorithms and protocols that a communicator may use, after graph/tuning.cc and enqueue.cc of NCCL. It reads
/// NCCL_ALGO and NCCL_PROTO when it is constructed.
class Enabled {
public:
    enum class Listing { by_default, included, excluded };
    /// For each function, and each algorithm or protocol.
    using Listings = std::array<std::vector<Listing>, tuned_function_count>;

    Enabled(const Links& links, int device);

    /// Whether NCCL would consider it if neither variable were set.
    bool by_default(const Signature& call, Algorithm algorithm, Protocol protocol) const;
    bool allows(const Signature& call, Algorithm algorithm, Protocol protocol) const;
    bool allows_protocol(const Signature& call, Protocol protocol) const;

private:
    bool exists(const Signature& call, Algorithm algorithm, Protocol protocol) const;

    const Links& links_;
    Listings protocols_;
    Listings algorithms_;
};

}  // namespace fake_gpu
