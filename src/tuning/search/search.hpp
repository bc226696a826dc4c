#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/algorithm_choice.hpp"

// The search behind `--tune`, which docs/internals/tuning.md explains. The same results give the same requests.

namespace rollcall::tuning {

struct SizeToTune {
    std::uint64_t bytes = 0;
    AlgorithmChoice by_default;            ///< empty if it is not known
    std::vector<AlgorithmChoice> allowed;  ///< the combinations of algorithm and protocol; `channels` is ignored
};

struct SearchSettings {
    double tolerance_percent = 5;                               ///< the gain in bandwidth that a change must exceed
    int most_calls = 20;                                        ///< in one measurement
    std::vector<std::int32_t> channel_counts = {4, 8, 16, 32};  ///< in rising order
};

/// One measurement to make.
struct SearchRequest {
    std::size_t size = 0;       ///< an index into the sizes that were given
    AlgorithmChoice candidate;  ///< empty for NCCL's default; with 0 channels, their number is left to NCCL
    int calls = 1;              ///< the timed calls, which follow a warm-up
};

struct SearchSample {
    double time_us = 0;   ///< of one call
    double busbw = 0;     ///< GB/s
    AlgorithmChoice ran;  ///< empty if it is not known. Another combination than the candidate's counts as a refusal.
    bool is_refused = false;
    std::int64_t wrong = 0;  ///< with any, the combination is corrupt and is not requested again
};

/// Neighbouring measured sizes with one winner. Both bounds were measured.
struct RecommendedRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    AlgorithmChoice choice;  ///< as it was requested, so 0 channels leaves their number to NCCL
    double least_gain_percent = 0;
    double most_gain_percent = 0;
};

using MeasureCandidate = std::function<SearchSample(const SearchRequest&)>;

/// Calls `measure` for one measurement after another. The sizes may be in any order, and a repeated one is tuned once.
/// Returns the rows by size: the default, then each candidate that was tried.
std::vector<TuningRow> run_search(const std::vector<SizeToTune>& sizes, const SearchSettings& settings,
                                  const MeasureCandidate& measure);

/// In order of size, and empty if the default is best.
std::vector<RecommendedRange> recommended_ranges(const std::vector<TuningRow>& rows);

}  // namespace rollcall::tuning
