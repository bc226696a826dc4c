#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rollcall {

/// Where a host stands against its peers, and whether that is changing. In each figure, 1 is the peers' median.
struct PeerTrend {
    // Values of `direction`.
    static constexpr const char* falling = "falling";
    static constexpr const char* rising = "rising";
    static constexpr const char* steady = "steady";    ///< no change that noise could not explain
    static constexpr const char* unknown = "unknown";  ///< too few runs

    std::int64_t runs = 0;          ///< how many of the host's latest runs it rests on
    double latest = 0;              ///< in the latest of them
    double recent = 0;              ///< the median of the latest few
    std::optional<double> earlier;  ///< the median of the older half; none if the direction is unknown
    std::string direction = unknown;

    static void fields(auto& self, auto&& visit) {
        visit("runs", self.runs);
        visit("latest", self.latest);
        visit("recent", self.recent);
        visit("earlier", self.earlier);
        visit("direction", self.direction);
    }
    bool operator==(const PeerTrend&) const = default;
};

inline bool is_falling(const std::optional<PeerTrend>& trend) {
    return trend && trend->direction == PeerTrend::falling;
}

/// `ratios` has the host's figure in each run that measured it, the oldest first. None if it is empty.
std::optional<PeerTrend> peer_trend_of(std::span<const double> ratios);

}  // namespace rollcall
