#include "tuning/search/size_search.hpp"

#include <algorithm>
#include <cmath>

#include "core/quantile.hpp"

namespace rollcall::tuning {
namespace {

/// A confirming measurement lasts this long, so that its start matters little. Earlier stages make fewer calls.
constexpr double full_measurement_us = 500;
constexpr int screening_divisor = 8;
constexpr int selection_divisor = 6;

// Ratios of a candidate's time in the screening to the default's.
constexpr double slower_ratio = 1.05;
constexpr double hopeless_ratio = 2;  ///< other numbers of channels are not tried

constexpr std::size_t selected_from_screening = 4;
/// How many candidates remain after each two rounds of the selection.
constexpr std::size_t remaining_after[] = {3, 2, 1};

bool same_combination(const AlgorithmChoice& a, const AlgorithmChoice& b) {
    return a.algo == b.algo && a.proto == b.proto;
}

/// For the others, NCCL may use a tuner's number even if it is more than the channels that exist.
bool takes_channel_counts(const AlgorithmChoice& choice) {
    return choice.algo != "NVLS" && !choice.algo.starts_with("CollNet");
}

/// Unlike the mean, this ignores one outlier among two pairs.
double median_gain_percent(const PairedTimes& times) {
    return 100 * (lower_median(times.default_us) / lower_median(times.candidate_us) - 1);
}

}  // namespace

SizeSearch::SizeSearch(SearchContext& context, std::size_t index, const SizeToTune& size)
    : context_(context),
      index_(index),
      size_(size),
      default_{.ran = size.by_default, .outcome = TuningRow::by_default} {}

std::optional<double> SizeSearch::time_us(Candidate& candidate, int calls) {
    if (candidate.has_failed || context_.is_corrupt(candidate.requested)) return std::nullopt;
    const SearchSample sample = context_.measure({index_, candidate.requested, std::max(calls, 1)});
    const bool ran_another =
        candidate.requested.is_known() && sample.ran.is_known() && !same_combination(sample.ran, candidate.requested);
    // Wrong data counts against the combination that ran, whatever was requested.
    if (sample.ran.is_known() && (sample.wrong > 0 || !ran_another)) candidate.ran = sample.ran;
    if (sample.wrong > 0 || sample.is_refused || ran_another) {
        candidate.has_failed = true;
        candidate.outcome = sample.wrong > 0 ? TuningRow::corrupt : TuningRow::refused;
        candidate.wrong = sample.wrong;
        if (sample.wrong > 0 && candidate.ran.is_known())
            context_.corrupt.emplace(candidate.ran.algo, candidate.ran.proto);
        return std::nullopt;
    }
    ++candidate.samples;
    busbw_times_us_ = sample.busbw * sample.time_us;
    // A call that moves nothing may take no time, and ratios need a positive one.
    return std::max(sample.time_us, 1e-6);
}

bool SizeSearch::is_a_change(const Candidate& candidate) const {
    if (!same_combination(candidate.ran, default_.ran)) return true;
    // Before NCCL 2.27 the number that ran is not known, so any requested number may be a change.
    return candidate.requested.channels != 0 &&
           (candidate.ran.channels == 0 || candidate.ran.channels != default_.ran.channels);
}

void SizeSearch::screen() {
    const std::optional<double> first_us = time_us(default_, 1);
    if (!first_us) return;
    const double most_calls = context_.settings.most_calls;
    full_calls_ = static_cast<int>(std::min(std::ceil(full_measurement_us / *first_us) + 1, most_calls));
    const int calls = full_calls_ / screening_divisor;
    default_us_ = time_us(default_, calls).value_or(*first_us);

    const auto try_candidate = [&](const AlgorithmChoice& choice) {
        Candidate candidate{choice, choice};
        std::optional<double> time = time_us(candidate, calls);
        // One outlier must not exclude a whole combination.
        if (time && choice.channels == 0 && *time > slower_ratio * default_us_)
            time = std::min(time, time_us(candidate, calls));
        if (time) candidate.times.candidate_us = {*time};
        if (time || candidate.has_failed) candidates_.push_back(candidate);
        return std::pair{time, candidate.ran.channels};
    };
    for (const AlgorithmChoice& allowed : size_.allowed) {
        if (default_.has_failed) break;
        const auto [time, own_channels] = same_combination(allowed, default_.ran)
                                              ? std::pair{std::optional{default_us_}, default_.ran.channels}
                                              : try_candidate({allowed.algo, allowed.proto});
        if (!time || *time > hopeless_ratio * default_us_ || !takes_channel_counts(allowed)) continue;
        for (const std::int32_t channels : context_.settings.channel_counts) {
            if (channels == own_channels) continue;
            const std::int32_t used = try_candidate({allowed.algo, allowed.proto, channels}).second;
            // NCCL would cut a larger number to the same.
            if (used != 0 && used < channels) break;
        }
    }

    default_us_ = std::min(default_us_, time_us(default_, calls).value_or(default_us_));
    for (Candidate& candidate : candidates_) {
        if (candidate.has_failed) continue;
        candidate.times.default_us = {default_us_};
        candidate.screened_ratio = candidate.times.candidate_us.front() / default_us_;
        if (candidate.screened_ratio <= slower_ratio) candidate.outcome = TuningRow::measured;
    }
}

std::vector<AlgorithmChoice> SizeSearch::fastest_screened(std::size_t most) const {
    std::vector<const Candidate*> fastest;
    for (const Candidate& candidate : candidates_) {
        if (candidate.has_failed || context_.is_corrupt(candidate.requested)) continue;
        if (candidate.screened_ratio <= slower_ratio && is_a_change(candidate)) fastest.push_back(&candidate);
    }
    std::ranges::stable_sort(fastest, {}, &Candidate::screened_ratio);
    std::vector<AlgorithmChoice> choices(std::min(most, fastest.size()));
    for (std::size_t i = 0; i < choices.size(); ++i) choices[i] = fastest[i]->requested;
    return choices;
}

void SizeSearch::run_round(std::vector<Candidate*>& candidates, int round, int calls) {
    std::vector<Candidate*> order = candidates;
    order.insert(order.begin(), &default_);
    if (round % 2 == 1) std::ranges::reverse(order);
    std::optional<double> default_us;
    std::vector<std::pair<Candidate*, double>> timed;
    for (Candidate* candidate : order) {
        const std::optional<double> time = time_us(*candidate, calls);
        if (candidate == &default_) {
            default_us = time;
        } else if (time) {
            timed.emplace_back(candidate, *time);
        }
    }
    if (round % 2 == 1) std::ranges::reverse(timed);

    candidates.clear();
    if (!default_us) return;
    for (const auto& [candidate, time] : timed) {
        if (round == 0) candidate->times = {};
        candidate->times.candidate_us.push_back(time);
        candidate->times.default_us.push_back(*default_us);
        if (is_a_change(*candidate)) candidates.push_back(candidate);
    }
}

void SizeSearch::select(const std::vector<AlgorithmChoice>& also, const std::optional<AlgorithmChoice>& preferred) {
    if (leader_ && !candidates_[*leader_].has_failed) candidates_[*leader_].outcome = TuningRow::measured;
    leader_.reset();
    is_leader_judged_ = false;

    const std::size_t corrupt_before = context_.corrupt.size();
    const std::vector<AlgorithmChoice> own = fastest_screened(selected_from_screening);
    std::vector<Candidate*> remaining;
    for (Candidate& candidate : candidates_) {
        const AlgorithmChoice& choice = candidate.requested;
        // NCCL's own number of channels competes whenever another number does.
        const auto matches = [&](const AlgorithmChoice& other) {
            return choice.channels == 0 ? same_combination(choice, other) : choice == other;
        };
        const bool is_wanted =
            std::ranges::any_of(own, matches) || std::ranges::any_of(also, matches) || choice == preferred;
        if (is_wanted && !candidate.has_failed && is_a_change(candidate)) remaining.push_back(&candidate);
    }

    const double tolerance = context_.settings.tolerance_percent;
    const auto merit = [&](const Candidate* candidate) {
        const double gain = median_gain_percent(candidate->times);
        if (gain <= tolerance) return gain;
        if (candidate->requested == preferred) return gain + 1.5 * tolerance;
        return candidate->requested.channels == 0 ? gain + tolerance : gain;
    };
    int round = 0;
    for (const std::size_t most : remaining_after) {
        for (int i = 0; i < 2 && !remaining.empty(); ++i)
            run_round(remaining, round++, full_calls_ / selection_divisor);
        // A corrupt combination may have kept the best of the others out.
        if (context_.corrupt.size() > corrupt_before) return select(also, preferred);
        if (remaining.empty()) return;
        default_us_ = lower_median(remaining.front()->times.default_us);
        for (Candidate* candidate : remaining) {
            const bool is_slower = median_gain_percent(candidate->times) < 100 * (1 / slower_ratio - 1);
            candidate->outcome = is_slower ? TuningRow::dropped : TuningRow::measured;
        }
        // The gain that is needed to stay rises to the tolerance as the estimate becomes more precise.
        const double least_gain = tolerance * round / static_cast<double>(2 * std::size(remaining_after));
        std::erase_if(remaining, [&](const Candidate* each) { return median_gain_percent(each->times) <= least_gain; });
        std::ranges::stable_sort(remaining, std::ranges::greater{}, merit);
        remaining.resize(std::min(most, remaining.size()));
    }
    if (!remaining.empty()) leader_ = remaining.front() - candidates_.data();
}

std::optional<AlgorithmChoice> SizeSearch::leader() const {
    if (!leader_) return std::nullopt;
    return candidates_[*leader_].requested;
}

bool SizeSearch::has_corrupt_leader() const { return leader_ && context_.is_corrupt(candidates_[*leader_].requested); }

void SizeSearch::confirm(double false_alarm_rate) {
    if (!leader_ || std::exchange(is_leader_judged_, true)) return;
    Candidate& leader = candidates_[*leader_];
    std::vector<Candidate*> remaining{&leader};
    Confirmation verdict = Confirmation::undecided;
    for (int round = 0; verdict == Confirmation::undecided; ++round) {
        run_round(remaining, round, full_calls_);
        if (remaining.empty()) return;
        verdict = judge_pairs(leader.times, context_.settings.tolerance_percent, false_alarm_rate);
    }
    leader.outcome = verdict == Confirmation::confirmed ? TuningRow::recommended : TuningRow::unconfirmed;
    default_us_ = estimate_gain(leader.times).default_us;
}

TuningRow SizeSearch::row_of(const Candidate& candidate) const {
    TuningRow row{size_.bytes, candidate.ran, candidate.requested.channels, candidate.outcome, candidate.samples};
    row.wrong = candidate.wrong;
    if (candidate.has_failed) return row;
    row.time_us = default_us_;
    if (&candidate != &default_) {
        const GainEstimate gain = estimate_gain(candidate.times);
        // A trimmed mean of fewer than four pairs leaves out no outlier.
        row.gain_percent = candidate.times.pairs() < 4 ? median_gain_percent(candidate.times) : gain.gain_percent;
        row.noise_percent = gain.noise_percent;
        // Stages are far apart, so all times are scaled to the default's last one, which removes the drift between
        // them.
        row.time_us /= 1 + row.gain_percent / 100;
    }
    row.busbw = busbw_times_us_ / row.time_us;
    return row;
}

void SizeSearch::append_rows(std::vector<TuningRow>& rows) const {
    rows.push_back(row_of(default_));
    for (const Candidate& candidate : candidates_) rows.push_back(row_of(candidate));
}

}  // namespace rollcall::tuning
