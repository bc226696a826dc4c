#include "tuning/stored_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "tuning/rule.hpp"
#include "tuning/search/search.hpp"

namespace rollcall {
namespace {

/// These releases also call a buffer registered if a graph once registered it, which only ranks with a network
/// connection may have done. A line that depends on it would match on some ranks only, and the job would hang.
bool ranks_may_differ_in_registration(std::string_view nccl_version) {
    return nccl_version.starts_with("2.24.") || nccl_version.starts_with("2.25.") || nccl_version.starts_with("2.26.");
}

}  // namespace

std::optional<TunedCase> tuned_case_of(const RunRecord& record) {
    const auto fact = [&](std::string_view key) {
        const auto found = std::ranges::find(record.facts, key, &Fact::key);
        return found == record.facts.end() ? "" : found->value;
    };
    const std::optional<int> nodes = to_number<int>(fact(tuning_nodes_key));
    if (!nodes || record.tuning_rows.empty()) return std::nullopt;

    const auto [smallest, largest] = std::ranges::minmax(record.tuning_rows, {}, &TuningRow::bytes);
    TunedCase tuned{.collective = record.run.test,
                    .nodes = *nodes,
                    .ranks = record.run.ranks,
                    .min_bytes = smallest.bytes,
                    .max_bytes = largest.bytes};
    tuned.is_registered = fact(tuning_registered_key) == "1" ? 1 : 0;
    if (ranks_may_differ_in_registration(fact("nccl_version"))) tuned.is_registered = TuningRule::any;
    tuned.comment = fmt::format("run {}, NCCL {}", record.run.run_id, fact("nccl_version"));
    if (!record.rows.empty()) tuned.comment += ", " + record.rows.front().dtype;
    for (const TuningRow& row : record.tuning_rows) {
        const AlgorithmChoice combination{row.choice.algo, row.choice.proto};
        if (row.outcome == TuningRow::corrupt && std::ranges::count(tuned.corrupt, combination) == 0)
            tuned.corrupt.push_back(combination);
    }
    for (const tuning::RecommendedRange& range : tuning::recommended_ranges(record.tuning_rows))
        tuned.ranges.push_back({range.min_bytes, range.max_bytes, range.choice});
    return tuned;
}

}  // namespace rollcall
