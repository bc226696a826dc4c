#include "simulator/tuning_simulator.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "tuning/search/search.hpp"

namespace rollcall::simulation {
namespace {

struct CombinationModel {
    const char* algo;
    const char* proto;
    double latency_us;
    double gbs;  ///< on all channels
};

constexpr CombinationModel combination_models[] = {{"Tree", "LL", 14, 40},      {"Tree", "LL128", 20, 120},
                                                   {"Tree", "Simple", 34, 140}, {"Ring", "LL", 17, 60},
                                                   {"Ring", "LL128", 26, 170},  {"Ring", "Simple", 40, 200}};
constexpr int model_channels = 32;
constexpr int planted_channels = 8;
constexpr int untimed_calls = 2;  ///< one warm-up and one verification call in each measurement
constexpr int calls_of_a_row = 20;

double modelled_us(const CombinationModel& model, std::uint64_t bytes, int channels) {
    const double gbs = model.gbs * std::sqrt(static_cast<double>(channels) / model_channels);
    return model.latency_us * (1 + 0.004 * channels) + static_cast<double>(bytes) / (1000 * gbs);
}

int best_channels(const CombinationModel& model, std::uint64_t bytes) {
    return std::ranges::min({1, 2, 4, 8, 16, 32}, {},
                            [&](int channels) { return modelled_us(model, bytes, channels); });
}

const CombinationModel& best_model(std::uint64_t bytes) {
    return *std::ranges::min_element(combination_models, {}, [&](const CombinationModel& model) {
        return modelled_us(model, bytes, best_channels(model, bytes));
    });
}

class MadeUpNccl {
public:
    MadeUpNccl(const TuningScenario& scenario, std::mt19937_64& random) : scenario_(scenario), random_(random) {
        for (std::uint64_t bytes = scenario.min_bytes; bytes <= scenario.max_bytes; bytes *= 2) {
            const CombinationModel& best = best_model(bytes);
            tuning::SizeToTune& size = sizes_.emplace_back();
            size = {bytes, {best.algo, best.proto, best_channels(best, bytes)}};
            for (const CombinationModel& model : combination_models) size.allowed.push_back({model.algo, model.proto});
        }
    }

    /// Picks a combination that is nowhere the default in the range, and at most 1.8 times as slow without the gain.
    void plant() {
        const auto is_unsuitable = [&](const tuning::SizeToTune& size) {
            if (!is_planted(size.bytes)) return false;
            const double own_us = modelled_us(*planted_, size.bytes, best_channels(*planted_, size.bytes));
            const bool is_slow = scenario_.gain_needs_channels && own_us > 1.8 * default_us(size);
            const bool has_these_channels = best_channels(*planted_, size.bytes) == planted_channels;
            return planted_ == &best_model(size.bytes) || is_slow ||
                   (scenario_.gain_needs_channels && has_these_channels);
        };
        do {
            const std::size_t first = random_() % (sizes_.size() - scenario_.planted_sizes + 1);
            from_bytes_ = sizes_[first].bytes;
            to_bytes_ = sizes_[first + scenario_.planted_sizes - 1].bytes;
            planted_ = &combination_models[random_() % std::size(combination_models)];
        } while (std::ranges::any_of(sizes_, is_unsuitable));
    }

    std::vector<TuningRow> tune() {
        phase_ = uniform(0, 2 * std::numbers::pi);
        spent_us_ = 0;
        return tuning::run_search(sizes_, {}, [&](const tuning::SearchRequest& request) { return measure(request); });
    }

    bool is_planted(std::uint64_t bytes) const { return bytes >= from_bytes_ && bytes <= to_bytes_; }
    bool is_planted(const AlgorithmChoice& choice) const {
        return planted_ != nullptr && choice.algo == planted_->algo && choice.proto == planted_->proto &&
               (!scenario_.gain_needs_channels || choice.channels == planted_channels);
    }

    double spent_us() const { return spent_us_; }

    /// Each different choice counts once.
    double full_us() const {
        double sum = 0;
        for (const tuning::SizeToTune& size : sizes_) {
            for (const CombinationModel& model : combination_models) {
                const int own = best_channels(model, size.bytes);
                sum += true_us(size, model, own);
                for (const int channels : tuning::SearchSettings{}.channel_counts)
                    if (channels != own) sum += true_us(size, model, channels);
            }
        }
        return sum * (calls_of_a_row + untimed_calls);
    }

private:
    double uniform(double low, double high) { return std::uniform_real_distribution{low, high}(random_); }

    static double default_us(const tuning::SizeToTune& size) {
        return modelled_us(best_model(size.bytes), size.bytes, size.by_default.channels);
    }

    double true_us(const tuning::SizeToTune& size, const CombinationModel& model, int channels) const {
        if (is_planted(size.bytes) && is_planted({model.algo, model.proto, channels}))
            return default_us(size) / (1 + scenario_.gain);
        return scenario_.all_tie ? default_us(size) : modelled_us(model, size.bytes, channels);
    }

    tuning::SearchSample measure(const tuning::SearchRequest& request) {
        const tuning::SizeToTune& size = sizes_[request.size];
        AlgorithmChoice ran = request.candidate.is_known() ? request.candidate : size.by_default;
        const CombinationModel& model = *std::ranges::find_if(combination_models, [&](const CombinationModel& each) {
            return ran.algo == each.algo && ran.proto == each.proto;
        });
        if (ran.channels == 0) ran.channels = best_channels(model, size.bytes);

        double time_us = true_us(size, model, ran.channels);
        spent_us_ += time_us * (request.calls + untimed_calls);
        phase_ += 2 * std::numbers::pi / 200;
        time_us *= 1 + scenario_.drift * std::sin(phase_);
        time_us *= 1 + normal_(random_) * scenario_.noise / std::sqrt(scenario_.noise_is_by_call ? request.calls : 1);
        if (uniform(0, 1) < scenario_.outlier_rate) time_us *= uniform(1.2, 3);
        return {time_us, static_cast<double>(size.bytes) / (1000 * time_us), ran};
    }

    const TuningScenario& scenario_;
    std::mt19937_64& random_;
    std::normal_distribution<double> normal_;
    std::vector<tuning::SizeToTune> sizes_;
    const CombinationModel* planted_ = nullptr;
    std::uint64_t from_bytes_ = 0;
    std::uint64_t to_bytes_ = 0;
    double phase_ = 0;
    double spent_us_ = 0;
};

}  // namespace

TuningTrials run_tuning_trials(const TuningScenario& scenario, int trials, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    TuningTrials counts;
    int gains = 0;
    for (int trial = 0; trial < trials; ++trial) {
        MadeUpNccl nccl(scenario, random);
        if (!tuning::recommended_ranges(nccl.tune()).empty()) ++counts.false_alarms;

        nccl.plant();
        const std::vector<TuningRow> rows = nccl.tune();
        counts.time_share += nccl.spent_us() / nccl.full_us() / trials;
        int right_sizes = 0;
        bool is_beyond = false;
        for (const TuningRow& row : rows) {
            if (row.outcome != TuningRow::recommended) continue;
            is_beyond = is_beyond || !nccl.is_planted(row.bytes);
            if (!nccl.is_planted(row.bytes) || !nccl.is_planted(row.choice)) continue;
            ++right_sizes;
            counts.mean_gain_percent += row.gain_percent;
        }
        gains += right_sizes;
        if (is_beyond) ++counts.beyond;
        if (right_sizes < scenario.planted_sizes) continue;
        ++counts.found;
        if (tuning::recommended_ranges(rows).size() == 1) ++counts.one_range;
    }
    counts.mean_gain_percent /= std::max(gains, 1);
    return counts;
}

}  // namespace rollcall::simulation
