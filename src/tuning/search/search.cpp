#include "tuning/search/search.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "tuning/search/size_search.hpp"

namespace rollcall::tuning {
namespace {

/// The chance of any recommendation where the default is best, over all sizes together.
constexpr double run_false_alarm_rate = 0.01;

/// A neighbouring size adds this many of its fastest candidates, which an outlier may have hidden at this size.
constexpr std::size_t selected_from_neighbour = 2;

void select_leader(std::vector<SizeSearch>& searches, std::size_t i) {
    std::vector<AlgorithmChoice> also;
    std::optional<AlgorithmChoice> preferred;
    if (i > 0) {
        also = searches[i - 1].fastest_screened(selected_from_neighbour);
        preferred = searches[i - 1].leader();
    }
    if (i + 1 < searches.size())
        std::ranges::copy(searches[i + 1].fastest_screened(selected_from_neighbour), std::back_inserter(also));
    searches[i].select(also, preferred);
}

void confirm_leaders(std::vector<SizeSearch>& searches) {
    const auto leaders =
        std::ranges::count_if(searches, [](const SizeSearch& each) { return each.leader().has_value(); });
    if (leaders == 0) return;
    for (SizeSearch& search : searches) search.confirm(run_false_alarm_rate / static_cast<double>(leaders));
}

}  // namespace

std::vector<TuningRow> run_search(const std::vector<SizeToTune>& sizes, const SearchSettings& settings,
                                  const MeasureCandidate& measure) {
    std::map<std::uint64_t, std::size_t> index_by_bytes;
    for (std::size_t i = 0; i < sizes.size(); ++i) index_by_bytes.emplace(sizes[i].bytes, i);
    SearchContext context{settings, measure};
    std::vector<SizeSearch> searches;
    searches.reserve(index_by_bytes.size());
    for (const auto& [bytes, index] : index_by_bytes) searches.emplace_back(context, index, sizes[index]);

    for (SizeSearch& search : searches) search.screen();
    for (std::size_t i = 0; i < searches.size(); ++i) select_leader(searches, i);
    // Any measurement can show a combination to be corrupt, and then the sizes where it led need another leader.
    do {
        for (std::size_t i = 0; i < searches.size(); ++i)
            if (searches[i].has_corrupt_leader()) select_leader(searches, i);
        confirm_leaders(searches);
    } while (std::ranges::any_of(searches, &SizeSearch::has_corrupt_leader));

    std::vector<TuningRow> rows;
    for (const SizeSearch& search : searches) search.append_rows(rows);
    return rows;
}

std::vector<RecommendedRange> recommended_ranges(const std::vector<TuningRow>& rows) {
    std::map<std::uint64_t, RecommendedRange> by_size;  // with no choice where the default is best
    for (const TuningRow& row : rows) {
        RecommendedRange& size = by_size[row.bytes];
        if (row.outcome != TuningRow::recommended) continue;
        size = {row.bytes,
                row.bytes,
                {row.choice.algo, row.choice.proto, row.requested_channels},
                row.gain_percent,
                row.gain_percent};
    }
    std::vector<RecommendedRange> ranges;
    for (const auto& [bytes, size] : by_size) {
        if (ranges.empty() || ranges.back().choice != size.choice) ranges.push_back(size);
        RecommendedRange& range = ranges.back();
        range.max_bytes = bytes;
        range.least_gain_percent = std::min(range.least_gain_percent, size.least_gain_percent);
        range.most_gain_percent = std::max(range.most_gain_percent, size.most_gain_percent);
    }
    std::erase_if(ranges, [](const RecommendedRange& range) { return !range.choice.is_known(); });
    return ranges;
}

}  // namespace rollcall::tuning
