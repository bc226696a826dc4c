#include "history/trend.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <vector>

namespace rollcall {
namespace {

using Noise = std::function<double(std::mt19937_64&)>;

Noise normal_noise(double deviation) {
    return [deviation](std::mt19937_64& random) { return std::normal_distribution(0.0, deviation)(random); };
}

/// The share of `hosts` whose trend is falling. `level` gives the true ratio in each run.
double share_falling(int hosts, int runs, const Noise& noise, const std::function<double(int)>& level) {
    std::mt19937_64 random(runs);
    int falling = 0;
    std::vector<double> ratios(runs);
    for (int host = 0; host < hosts; ++host) {
        for (int run = 0; run < runs; ++run) ratios[run] = level(run) + noise(random);
        falling += is_falling(peer_trend_of(ratios)) ? 1 : 0;
    }
    return static_cast<double>(falling) / hosts;
}

std::string direction_of(const std::vector<double>& ratios) {
    return peer_trend_of(ratios).value_or(PeerTrend{.direction = "none"}).direction;
}

TEST(PeerTrend, FewRunsGiveALevelButNoDirection) {
    EXPECT_EQ(peer_trend_of({}), std::nullopt);
    const std::vector ratios{1.0, 1.0, 0.5, 0.9, 0.8};
    EXPECT_EQ(peer_trend_of(ratios), (PeerTrend{.runs = 5, .latest = 0.8, .recent = 0.8, .direction = "unknown"}));
}

TEST(PeerTrend, ADropMustLastThreeRuns) {
    std::vector ratios(10, 1.0);
    for (const char* expected : {"steady", "steady", "falling"}) {
        ratios.push_back(0.8);
        EXPECT_EQ(direction_of(ratios), expected);
    }
    ratios.push_back(1);
    EXPECT_EQ(direction_of(ratios), "steady");
}

TEST(PeerTrend, ASlopeIsFallingOrRising) {
    EXPECT_EQ(direction_of({1, 0.99, 0.98, 0.97, 0.96, 0.95, 0.94, 0.93}), "falling");
    EXPECT_EQ(direction_of({0.8, 0.8, 0.8, 0.8, 0.8, 1, 1, 1}), "rising");
}

TEST(PeerTrend, ATinyChangeIsSteadyEvenWithoutNoise) {
    EXPECT_EQ(direction_of({1, 1, 1, 1, 1, 0.99, 0.99, 0.99}), "steady");
}

TEST(PeerTrend, AHostThatHasLongBeenSlowIsSteadyAtItsLevel) {
    std::vector ratios(100, 1.0);
    ratios.resize(200, 0.9);
    EXPECT_EQ(peer_trend_of(ratios), (PeerTrend{60, 0.9, 0.9, 0.9, "steady"}));
}

TEST(PeerTrend, NoiseIsSeldomCalledFalling) {
    const Noise heavy_tails = [](auto& random) { return 0.02 * std::student_t_distribution(3.0)(random); };
    const Noise only_slower = [](auto& random) { return -std::exponential_distribution(1 / 0.03)(random); };
    const Noise slow_nights = [](auto& random) {
        return normal_noise(0.01)(random) - (std::bernoulli_distribution(0.1)(random) ? 0.2 : 0);
    };
    for (const int runs : {8, 14, 30}) {
        const auto share = [&](const Noise& noise) { return share_falling(2000, runs, noise, [](int) { return 1; }); };
        SCOPED_TRACE(runs);
        EXPECT_LE(share(normal_noise(0.005)), 0.0005);
        EXPECT_LE(share(normal_noise(0.05)), 0.002);
        EXPECT_LE(share(heavy_tails), 0.002);
        EXPECT_LE(share(only_slower), 0.002);
        EXPECT_LE(share(slow_nights), 0.002);
    }
}

TEST(PeerTrend, NoiseThatCarriesOverToTheNextNightIsSeldomCalledFalling) {
    const Noise correlated = [last = 0.0](auto& random) mutable {
        return last = last / 2 + normal_noise(0.0173)(random);
    };
    for (const int runs : {8, 14, 30}) EXPECT_LE(share_falling(2000, runs, correlated, [](int) { return 1; }), 0.01);
}

TEST(PeerTrend, ARealFallShowsThroughNoise) {
    EXPECT_GE(share_falling(500, 30, normal_noise(0.01), [](int run) { return run < 27 ? 1 : 0.92; }), 0.97);
    EXPECT_GE(share_falling(500, 30, normal_noise(0.01), [](int run) { return 1 - run * 0.1 / 30; }), 0.97);
    EXPECT_GE(share_falling(500, 10, normal_noise(0.01), [](int run) { return run < 7 ? 1 : 0.8; }), 0.97);
}

}  // namespace
}  // namespace rollcall
