#pragma once

#include <array>
#include <string_view>

namespace fake_gpu {

// Numbered as NCCL numbers them.
enum class Algorithm { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };
enum class Protocol { ll, ll128, simple };

/// As the FAKE_* settings and the trace spell them. NCCL's log and profiler have them in capitals.
constexpr auto algorithm_names =
    std::to_array<std::string_view>({"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"});
constexpr auto protocol_names = std::to_array<std::string_view>({"ll", "ll128", "simple"});

constexpr int algorithm_count = algorithm_names.size();
constexpr int protocol_count = protocol_names.size();

constexpr std::string_view name_of(Algorithm algorithm) { return algorithm_names[static_cast<int>(algorithm)]; }
constexpr std::string_view name_of(Protocol protocol) { return protocol_names[static_cast<int>(protocol)]; }

struct Choice {
    Algorithm algorithm = Algorithm::tree;
    Protocol protocol = Protocol::ll;
    int channels = 0;  ///< 0 for a call for which NCCL chooses nothing

    bool is_made() const { return channels > 0; }
    bool operator==(const Choice&) const = default;
};

/// Estimates in microseconds. The lowest that is not negative wins.
struct CostTable {
    static constexpr float ruled_out = -1;

    float cells[algorithm_count][protocol_count];

    float& at(Algorithm algorithm, Protocol protocol) {
        return cells[static_cast<int>(algorithm)][static_cast<int>(protocol)];
    }
};

}  // namespace fake_gpu
