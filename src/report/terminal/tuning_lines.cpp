#include "report/terminal/tuning_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"
#include "report/model/tuning_detail.hpp"
#include "tuning/stored_run.hpp"

namespace rollcall {
namespace {

std::string describe_tuning_gain(const reports::GainRange& range) {
    if (!range.recommended) return "-";
    const std::string least = fmt::format("{:.1f}%", range.least_gain_percent);
    const std::string most = fmt::format("{:.1f}%", range.most_gain_percent);
    return least == most ? least : least + " to " + most;
}

std::string tuning_table_line(std::string_view sizes, std::string_view by_default, std::string_view recommended,
                              std::string_view gain) {
    return fmt::format("  {:20}  {:20}  {:28}  {}", sizes, by_default, recommended, gain);
}

}  // namespace

std::vector<std::string> tuning_closing_lines(const RunRecord& record) {
    const std::optional<TunedCase> tuned = tuned_case_of(record);
    const std::optional<reports::TuningDetail> detail = reports::tuning_detail_of(record);
    if (!detail) return {};
    if (!tuned) return {"Tuning: the search gave no result, and the tuning file was not changed."};
    const auto fact = [&](std::string_view key) {
        const auto found = std::ranges::find(record.facts, key, &Fact::key);
        return found == record.facts.end() ? "" : found->value;
    };
    std::set<std::string> candidates;
    for (const TuningRow& row : record.tuning_rows) {
        if (row.outcome != TuningRow::by_default && row.outcome != TuningRow::refused)
            candidates.insert(reports::name_candidate(row));
    }

    std::vector<std::string> lines{fmt::format("Tuning: compared {} with NCCL's default, for {} on {}.",
                                               count_of(candidates.size(), "candidate"), count_of(tuned->ranks, "rank"),
                                               count_of(tuned->nodes, "node"))};
    if (tuned->ranges.empty()) {
        lines.push_back(fmt::format("The default is best: no candidate gained more than {}% beyond the noise.",
                                    fact(tuning_tolerance_key)));
    } else {
        lines.push_back(tuning_table_line("sizes", "NCCL's default", "recommended", "gain in busbw"));
        for (const reports::GainRange& range : detail->ranges) {
            lines.push_back(tuning_table_line(describe_sizes(range.min_bytes, range.max_bytes),
                                              range.by_default.value_or("unknown"),
                                              range.recommended.value_or("the default"), describe_tuning_gain(range)));
        }
    }
    if (const std::string file = fact(tuning_written_key); !file.empty()) {
        for (const AlgorithmChoice& corrupt : tuned->corrupt) {
            lines.push_back(
                fmt::format("{} gave wrong data. No line of the file applies it to this collective on these ranks.",
                            name_choice(corrupt)));
        }
        lines.emplace_back("The tuning file was written. To use it, set these variables for every rank of a job:");
        lines.push_back("  NCCL_TUNER_PLUGIN=" + shell_line({fact(tuning_plugin_key)}));
        lines.push_back(fmt::format("  {}={}", tuning_file_variable, shell_line({file})));
    }
    return lines;
}

}  // namespace rollcall
