#include "tuning/search/search.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "simulator/tuning_simulator.hpp"
#include "tuning/search/paired_times.hpp"

namespace rollcall::tuning {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;

const AlgorithmChoice ring{"Ring", "Simple"};
const AlgorithmChoice tree{"Tree", "Simple"};
const AlgorithmChoice tree_ll{"Tree", "LL"};

bool is_of(const AlgorithmChoice& choice, const AlgorithmChoice& combination) {
    return choice.algo == combination.algo && choice.proto == combination.proto;
}

auto range_of(std::uint64_t from, std::uint64_t to, const AlgorithmChoice& choice, double gain_percent) {
    const auto gain = ::testing::DoubleNear(gain_percent, 0.01);
    return FieldsAre(from, to, choice, gain, gain);
}

/// NCCL has 16 channels and takes 120 us with Ring/Simple, its default. All else takes 150 us, until `adjust` says
/// otherwise.
class TuningSearch : public ::testing::Test {
protected:
    using Adjust = std::function<void(std::uint64_t bytes, const SearchRequest&, SearchSample&)>;

    TuningSearch() {
        for (const std::uint64_t bytes : {1, 2, 3, 4})
            sizes.push_back({bytes, {"Ring", "Simple", 16}, {tree_ll, tree, ring}});
    }

    void search(const Adjust& adjust) {
        requests.clear();
        rows = run_search(sizes, settings, [&](const SearchRequest& request) {
            requests.push_back(request);
            AlgorithmChoice ran = request.candidate.is_known() ? request.candidate : ring;
            if (ran.channels == 0 || ran.channels > 16) ran.channels = 16;
            SearchSample sample{is_of(ran, ring) && ran.channels == 16 ? 120.0 : 150.0, 0, ran};
            adjust(sizes[request.size].bytes, request, sample);
            sample.busbw = 1200 / sample.time_us;
            return sample;
        });
    }

    TuningRow row(std::uint64_t bytes, const AlgorithmChoice& requested) const {
        for (const TuningRow& each : rows) {
            if (each.bytes == bytes && is_of(each.choice, requested) && each.requested_channels == requested.channels)
                return each;
        }
        return {.outcome = "not tried"};
    }

    std::vector<RecommendedRange> ranges() const { return recommended_ranges(rows); }

    bool is_confirming(const SearchRequest& request) const { return request.calls >= 4; }

    std::vector<SizeToTune> sizes;
    SearchSettings settings;
    std::vector<SearchRequest> requests;
    std::vector<TuningRow> rows;
};

TEST_F(TuningSearch, ReportsEveryCandidateWhereTheDefaultIsBest) {
    search([](auto, auto&, auto&) {});
    EXPECT_THAT(ranges(), IsEmpty());
    EXPECT_EQ(rows.size(), 4 * 3 * 4);
    EXPECT_EQ(row(1, ring), (TuningRow{1, {"Ring", "Simple", 16}, 0, TuningRow::by_default, 3, 120, 10}));
    const TuningRow loser = row(1, {"Tree", "LL", 8});
    EXPECT_EQ(loser.outcome, TuningRow::dropped);
    EXPECT_EQ(loser.samples, 1);
    EXPECT_DOUBLE_EQ(loser.time_us, 150);
    EXPECT_DOUBLE_EQ(loser.busbw, 8);
    EXPECT_DOUBLE_EQ(loser.gain_percent, -20);
}

TEST_F(TuningSearch, JoinsOnlyNeighboursWhateverTheOrderOfTheSizes) {
    std::ranges::reverse(sizes);
    sizes.push_back(sizes.front());
    search([](auto bytes, auto&, auto& sample) {
        if (is_of(sample.ran, tree) && bytes != 3) sample.time_us = 100;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 2, tree, 20), range_of(4, 4, tree, 20)));
}

TEST_F(TuningSearch, KeepsTheWinnerOfTheSizeBeforeOnlyWhileItIsAsGood) {
    search([](auto bytes, auto&, auto& sample) {
        if (is_of(sample.ran, tree)) sample.time_us = 100;
        if (is_of(sample.ran, tree_ll) && bytes > 1) sample.time_us = bytes < 4 ? 98 : 80;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 3, tree, 20), range_of(4, 4, tree_ll, 50)));
}

TEST_F(TuningSearch, RecommendsANumberOfChannelsThatIsFaster) {
    search([](auto, auto&, auto& sample) {
        if (is_of(sample.ran, ring) && sample.ran.channels == 8) sample.time_us = 100;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 4, {"Ring", "Simple", 8}, 20)));
}

TEST_F(TuningSearch, RecommendsANumberOfChannelsWhereNcclDoesNotReportThem) {
    for (SizeToTune& size : sizes) size.by_default.channels = 0;
    search([](auto, auto&, auto& sample) {
        if (is_of(sample.ran, ring) && sample.ran.channels == 8) sample.time_us = 100;
        sample.ran.channels = 0;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 4, {"Ring", "Simple", 8}, 20)));
}

TEST_F(TuningSearch, RecommendsNoGainWithinTheTolerance) {
    const auto four_percent = [](auto, auto&, auto& sample) {
        if (is_of(sample.ran, tree)) sample.time_us = 120 / 1.04;
    };
    search(four_percent);
    EXPECT_THAT(ranges(), IsEmpty());
    settings.tolerance_percent = 3;
    search(four_percent);
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 4, tree, 4)));
}

TEST_F(TuningSearch, TakesTheGainOnlyFromFreshAlternatingMeasurements) {
    search([&](auto bytes, auto& request, auto& sample) {
        if (!is_of(sample.ran, tree)) return;
        sample.time_us = 60;
        if (is_confirming(request)) sample.time_us = bytes == 1 ? 100 : 120;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 1, tree, 20)));
    EXPECT_NEAR(row(1, tree).time_us, 100, 1e-6);
    EXPECT_EQ(row(2, tree).outcome, TuningRow::unconfirmed);

    std::string order;
    for (const SearchRequest& request : requests)
        if (request.size == 0 && is_confirming(request)) order += request.candidate.is_known() ? 'B' : 'A';
    EXPECT_THAT(order, ::testing::StartsWith("ABBAABBAABBA"));
}

TEST_F(TuningSearch, SeesNoChangeInACandidateThatRunsTheDefaultsChoice) {
    search([](auto, auto& request, auto& sample) {
        if (request.candidate == AlgorithmChoice{"Ring", "Simple", 32}) sample.time_us = 60;
    });
    EXPECT_THAT(ranges(), IsEmpty());
}

TEST_F(TuningSearch, SkipsWhatIsRefusedOrReplacedAtThatSizeOnly) {
    search([](auto bytes, auto&, auto& sample) {
        if (!is_of(sample.ran, tree)) return;
        sample.time_us = 100;
        sample.is_refused = bytes == 1;
        if (bytes == 2) sample.ran = tree_ll;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(3, 4, tree, 20)));
    EXPECT_EQ(row(1, tree).outcome, TuningRow::refused);
    EXPECT_EQ(row(2, tree).outcome, TuningRow::refused);
}

TEST_F(TuningSearch, RecommendsNowhereWhatWasCorruptInAnyMeasurement) {
    const auto run = [&](int corrupt_measurement) {
        int measurements = 0;
        search([&](auto, auto&, auto& sample) {
            if (is_of(sample.ran, tree_ll)) sample.time_us = 100;
            if (!is_of(sample.ran, tree)) return;
            sample.time_us = 60;
            if (++measurements == corrupt_measurement) sample.wrong = 7;
        });
        return measurements;
    };
    const int measurements = run(0);
    ASSERT_THAT(ranges(), ElementsAre(range_of(1, 4, tree, 100)));
    for (int i = 1; i <= measurements; ++i) {
        ASSERT_EQ(run(i), i) << "a corrupt combination must not run again";
        ASSERT_THAT(ranges(), ElementsAre(range_of(1, 4, tree_ll, 20))) << i;
        ASSERT_EQ(std::ranges::count(rows, TuningRow::recommended, &TuningRow::outcome), 4);
        ASSERT_EQ(std::ranges::count(rows, 7, &TuningRow::wrong), 1);
    }
}

TEST_F(TuningSearch, RecommendsNothingAgainstACorruptDefault) {
    search([](auto bytes, auto& request, auto& sample) {
        if (is_of(sample.ran, tree)) sample.time_us = 100;
        if (!request.candidate.is_known() && bytes == 4) sample.wrong = 1;
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 3, tree, 20)));
    EXPECT_EQ(row(4, ring).outcome, TuningRow::corrupt);
}

TEST_F(TuningSearch, WorksWhereTheChoiceThatRanIsUnknown) {
    for (SizeToTune& size : sizes) size.by_default = {};
    search([](auto, auto&, auto& sample) {
        if (is_of(sample.ran, tree)) sample.time_us = 100;
        sample.ran = {};
    });
    EXPECT_THAT(ranges(), ElementsAre(range_of(1, 4, tree, 20)));
    EXPECT_EQ(row(1, tree).outcome, TuningRow::recommended);
}

TEST_F(TuningSearch, AsksForNoChannelsWhereNcclWouldNotLimitThem) {
    sizes = {{1, ring, {ring, {"NVLS", "Simple"}, {"CollNetDirect", "Simple"}}}};
    search([](auto, auto&, auto&) {});
    EXPECT_EQ(row(1, {"NVLS", "Simple"}).outcome, TuningRow::dropped);
    for (const SearchRequest& request : requests)
        EXPECT_TRUE(request.candidate.channels == 0 || is_of(request.candidate, ring));
}

TEST_F(TuningSearch, AsksForNoMoreChannelsOnceNcclHasCutTheirNumber) {
    search([](auto, auto&, auto& sample) { sample.ran.channels = std::min(sample.ran.channels, 5); });
    EXPECT_EQ(row(1, {"Tree", "LL", 8}).choice.channels, 5);
    for (const SearchRequest& request : requests) EXPECT_LE(request.candidate.channels, 8);
}

TEST_F(TuningSearch, RecommendsNothingWhereCallsTakeNoTime) {
    search([](auto, auto&, auto& sample) { sample.time_us = 0; });
    EXPECT_THAT(ranges(), IsEmpty());
    for (const SearchRequest& request : requests) EXPECT_LE(request.calls, settings.most_calls);
}

TEST(PairedTimes, ConfirmsEqualCandidatesNoMoreOftenThanAskedEvenWithoutATolerance) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> time_us(0, 1);
    int confirmed = 0;
    for (int trial = 0; trial < 2000; ++trial) {
        PairedTimes times;
        Confirmation verdict = Confirmation::undecided;
        while (verdict == Confirmation::undecided) {
            times.candidate_us.push_back(time_us(random));
            times.default_us.push_back(time_us(random));
            verdict = judge_pairs(times, 0, 0.01);
        }
        if (verdict == Confirmation::confirmed) ++confirmed;
    }
    EXPECT_LE(confirmed, 20);
}

TEST(PairedTimes, LeavesOutliersOutOfTheGain) {
    const GainEstimate gain = estimate_gain({{100, 100, 300, 100}, {120, 500, 120, 120}});
    EXPECT_NEAR(gain.gain_percent, 20, 1e-9);
    EXPECT_NEAR(gain.default_us, 120, 1e-9);
}

TEST(TuningSimulation, MeetsItsTargetsWithDriftAndOutliers) {
    for (const bool by_call : {true, false}) {
        const auto counts =
            simulation::run_tuning_trials({.noise_is_by_call = by_call, .drift = 0.05, .outlier_rate = 0.02}, 25, 1);
        EXPECT_EQ(counts.found, 25);
        EXPECT_EQ(counts.false_alarms + counts.beyond, 0);
        EXPECT_NEAR(counts.mean_gain_percent, 15, 1);
        EXPECT_LE(counts.time_share, 1.0 / 3);
    }
}

TEST(TuningSimulation, RecommendsNothingWhereAllCandidatesTie) {
    EXPECT_EQ(simulation::run_tuning_trials({.noise_is_by_call = false, .all_tie = true}, 25, 1).false_alarms, 0);
}

}  // namespace
}  // namespace rollcall::tuning
