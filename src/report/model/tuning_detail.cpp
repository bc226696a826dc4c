#include "report/model/tuning_detail.hpp"

#include <algorithm>
#include <map>

#include "core/algorithm_names.hpp"
#include "tuning/stored_run.hpp"

namespace rollcall::reports {

std::string name_candidate(const TuningRow& row) {
    return describe(AlgorithmChoice{row.choice.algo, row.choice.proto, row.requested_channels});
}

std::optional<TuningDetail> tuning_detail_of(const RunRecord& record) {
    if (record.tuning_rows.empty()) return std::nullopt;
    TuningDetail detail{.rows = record.tuning_rows};
    std::ranges::stable_sort(detail.rows, {}, &TuningRow::bytes);
    if (!tuned_case_of(record)) return detail;

    std::map<std::uint64_t, GainRange> by_size;
    for (const TuningRow& row : detail.rows) {
        GainRange& size = by_size.try_emplace(row.bytes, GainRange{row.bytes, row.bytes}).first->second;
        if (row.outcome == TuningRow::by_default && row.choice.is_known()) size.by_default = name_choice(row.choice);
        if (row.outcome != TuningRow::recommended) continue;
        size.recommended = name_candidate(row);
        size.least_gain_percent = size.most_gain_percent = row.gain_percent;
    }
    for (const auto& [bytes, size] : by_size) {
        if (detail.ranges.empty() || detail.ranges.back().by_default != size.by_default ||
            detail.ranges.back().recommended != size.recommended)
            detail.ranges.push_back(size);
        GainRange& range = detail.ranges.back();
        range.max_bytes = bytes;
        range.least_gain_percent = std::min(range.least_gain_percent, size.least_gain_percent);
        range.most_gain_percent = std::max(range.most_gain_percent, size.most_gain_percent);
    }
    return detail;
}

}  // namespace rollcall::reports
