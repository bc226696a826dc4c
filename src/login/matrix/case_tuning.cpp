#include "login/matrix/case_tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <span>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"
#include "login/agent/env_profile.hpp"
#include "report/model/tuning_detail.hpp"
#include "tuning/stored_run.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::matrix {
namespace {

std::string tuning_path(const YamlNode& key, const std::filesystem::path& folder, const Environment& known) {
    std::string path;
    try {
        path = expand_variables(key.text, "", known);
    } catch (const UsageError& error) {
        refuse(key, error.what());
    }
    for (const std::string_view word : {"", "true", "false", "yes", "no", "on", "off", "none"}) {
        if (to_lower(path) == word) refuse(key, "name the file to write, as in tune: tuning.csv, or leave this out.");
    }
    return std::filesystem::absolute(folder / path).lexically_normal();
}

}  // namespace

void add_tuning(Case& each, const TestConfig& test, const Settings& settings, const std::filesystem::path& folder,
                const Environment& known) {
    if (!settings.tuning_file) return;
    const YamlNode& key = *settings.tuning_file;
    if (tuning_number(tuning_collectives, each.program) < 0) {
        refuse(key, fmt::format("{} cannot be tuned. Give this key only to allreduce, allgather, reducescatter, "
                                "broadcast and reduce.",
                                each.program));
    }
    if (!each.rank_layout.is_on_gpus) {
        refuse(key, fmt::format("the layout '{}' runs in host memory, where NCCL is not used. Give it gpus_per_node.",
                                each.planned.layout));
    }
    if (test.limit_at_largest > 0 || !test.limit_at.empty()) {
        refuse(key, fmt::format("{} has a min_busbw, but a case that tunes runs on only one group of hosts. Put the "
                                "limit in a test that does not tune.",
                                test.label));
    }
    const std::uint64_t least = std::ranges::min(settings.sizes);
    for (const std::uint64_t bytes : settings.sizes) {
        if (bytes % least == 0 && std::has_single_bit(bytes / least)) continue;
        refuse(key, fmt::format("tuning doubles the size from {}, and so would miss {}. Give sizes such as [64K, 1G].",
                                format_bytes(least), format_bytes(bytes)));
    }
    each.least_tuned_bytes = least;
    each.tuning_file = tuning_path(key, folder, known);
    each.flags.insert(each.flags.begin(), {"--tune", each.tuning_file});
    each.planned.digest = short_digest(each.planned.digest + each.tuning_file);
}

void refuse_second_tuning(const std::vector<Case>& cases, const YamlNode& key) {
    const Case& last = cases.back();
    for (const Case& each : std::span(cases).first(cases.size() - 1)) {
        if (each.tuning_file == last.tuning_file && each.program == last.program &&
            each.rank_layout.nodes == last.rank_layout.nodes &&
            each.rank_layout.ranks_per_node == last.rank_layout.ranks_per_node &&
            each.least_tuned_bytes <= last.planned.bytes && last.least_tuned_bytes <= each.planned.bytes) {
            refuse(key, fmt::format("{} would replace the result of {}. Give one of them its own file.",
                                    last.description, each.description));
        }
    }
}

void require_tuning_files(const Matrix& matrix) {
    for (const Case& each : matrix.cases) {
        if (const std::string why = each.tunes() ? why_not_updatable(each.tuning_file) : ""; !why.empty())
            throw UsageError(fmt::format("tune: cannot use '{}': {}. Name another file.", each.tuning_file, why));
    }
}

std::vector<std::string> describe_tuning(const Case& each, const RunRecord& record) {
    if (!each.tunes() || std::ranges::count(record.facts, tuning_written_key, &Fact::key) == 0) return {};
    std::vector<std::string> lines;
    for (const reports::GainRange& range : reports::tuning_detail_of(record).value_or(reports::TuningDetail{}).ranges) {
        if (!range.recommended) continue;
        lines.push_back(fmt::format("{}: {} gains {}{:.1f}%.", describe_sizes(range.min_bytes, range.max_bytes),
                                    *range.recommended, range.min_bytes < range.max_bytes ? "at least " : "",
                                    range.least_gain_percent));
    }
    if (lines.empty()) lines.emplace_back("The default is best.");
    lines.push_back("Wrote " + each.tuning_file);
    return lines;
}

}  // namespace rollcall::matrix
