#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace rollcall {

/// Bytes, by sender and then by receiver.
using TrafficMatrix = std::vector<std::vector<std::uint64_t>>;

/// How much alltoallv sends between each pair of ranks.
struct Traffic {
    double spread = 1;     ///< from 0, equal shares, to 1, shares in proportion to the distance in rank
    TrafficMatrix matrix;  ///< replaces the spread and the size, unless it is empty
    double scale = 1;      ///< the factor that has been applied to the matrix

    static void fields(auto& self, auto&& visit) {
        visit("spread", self.spread);
        visit("matrix", self.matrix);
        visit("scale", self.scale);
    }

    /// What one of `ranks` sends to another, when it sends `total_bytes` in all. A multiple of 16.
    std::uint64_t bytes(int from, int to, int ranks, std::uint64_t total_bytes) const;
};

/// Reads a square of numbers, and multiplies them by `scale`. Throws UsageError, naming the file and the line.
TrafficMatrix read_traffic_matrix(const std::filesystem::path& file, double scale);

}  // namespace rollcall
