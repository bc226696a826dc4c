#include "login/matrix/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <sstream>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"
#include "login/agent/env_profile.hpp"
#include "login/matrix/case_tuning.hpp"
#include "system/lines.hpp"
#include "workload/limits.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::matrix {
namespace {

constexpr std::size_t max_case_bytes = MiB;

/// Later levels override earlier ones. A diagnostic gets only its own flags, because it would refuse a collective's.
Settings merge_levels(const std::vector<const Settings*>& levels, const Settings* sole_source_of_flags) {
    Settings all;
    for (const Settings* level : levels) {
        all.variables.insert(all.variables.end(), level->variables.begin(), level->variables.end());
        if (sole_source_of_flags == nullptr || level == sole_source_of_flags) {
            all.flags.insert(all.flags.end(), level->flags.begin(), level->flags.end());
        }
        if (!level->sizes.empty()) all.sizes = level->sizes;
        if (level->timeout_s) all.timeout_s = level->timeout_s;
        if (level->tuning_file && sole_source_of_flags == nullptr) all.tuning_file = level->tuning_file;
    }
    return all;
}

std::string expanded(const YamlNode& node, const std::string& variable, const Environment& known) {
    try {
        return expand_variables(node.text, variable, known);
    } catch (const UsageError& error) {
        refuse(node, error.what());
    }
}

/// Adds the variables and flags of `settings`, with each `$NAME` replaced.
void add_expanded(Case& each, const Settings& settings, Environment known) {
    std::size_t bytes = 0;
    const auto within_limit = [&](const YamlNode& node, std::string text) {
        bytes += text.size();
        if (bytes > max_case_bytes) {
            refuse(node, fmt::format("with this, a case's variables and flags are larger than {}.",
                                     format_bytes(max_case_bytes)));
        }
        return text;
    };
    for (const YamlNode& entry : settings.variables) {
        const std::string value = within_limit(entry, expanded(entry, entry.key, known));
        each.variables[entry.key] = known[entry.key] = value;
    }
    const auto add_flag = [&](YamlNode word, std::string text) {
        word.text = std::move(text);
        refuse_reserved_flag(word, each.planned.bytes == 0);
        each.flags.push_back(word.text);
    };
    for (const auto& [typed, is_split] : settings.flags) {
        const std::string text = within_limit(typed, expanded(typed, "", known));
        if (is_split) {
            std::istringstream words(text);
            for (std::string word; words >> word;) add_flag(typed, word);
        } else if (!text.empty() || typed.text.empty()) {
            // As in a shell, so that ${NAME:+--flag} can leave a flag out.
            add_flag(typed, text);
        }
    }
}

/// A variable that does not affect the measurement is hashed before expansion, so that a path with a Slurm job's id in
/// it does not prevent resuming in another job.
std::string digest_of(const Case& each, const Settings& settings) {
    const RankLayout& rank_layout = each.rank_layout;
    std::string text = fmt::format("{} {} {} [{}] {}", each.program, rank_layout.nodes, rank_layout.ranks_per_node,
                                   fmt::join(rank_layout.gpus, ","), shell_line(each.flags));
    Environment variables = each.variables;
    for (const YamlNode& entry : settings.variables) {
        if (!affects_measurement(entry.key)) variables[entry.key] = entry.text;
    }
    for (const auto& [name, value] : variables) text += fmt::format("\n{}={}", name, value);
    return short_digest(text);
}

Case case_of(const PlannedCase& planned, const std::string& program, const RankLayout& rank_layout,
             const Settings& settings, const Environment& inherited) {
    // First, so that a flag of the user's that lacks its value cannot swallow one of these.
    Case each{planned, "", program, rank_layout, {"--backend", rank_layout.is_on_gpus ? "nccl" : "mpi"}};
    const auto add = [&](const char* flag, auto value) {
        each.flags.insert(each.flags.end(), {flag, fmt::to_string(value)});
    };
    if (settings.tuning_file) {
        add("--minbytes", std::ranges::min(settings.sizes));
        add("--maxbytes", planned.bytes);
    } else if (planned.bytes > 0) {
        add("--size", planned.bytes);
    }
    if (planned.min_busbw > 0) add("--min-busbw", planned.min_busbw);
    if (settings.timeout_s) add("--timeout", *settings.timeout_s);
    add_expanded(each, settings, inherited);
    each.planned.digest = digest_of(each, settings);
    return each;
}

/// Each size in the file's order, with its limit or 0.
std::vector<std::pair<std::uint64_t, double>> points_of(const TestConfig& test, const LayoutConfig& layout,
                                                        const std::vector<std::uint64_t>& sizes) {
    if (!test.is_collective) return {{0, 0}};
    if (sizes.empty()) {
        throw YamlError(test.line, fmt::format("{} has no size in the layout '{}'. Add one, as in sizes: [1G].",
                                               test.label, layout.name));
    }
    std::map<std::uint64_t, double> limits = test.limit_at;
    for (const auto& [bytes, limit] : limits) {
        if (std::ranges::count(sizes, bytes) > 0) continue;
        throw YamlError(test.line, fmt::format("{} has a min_busbw at {}, but the layout '{}' does not run that size.",
                                               test.label, format_bytes(bytes), layout.name));
    }
    if (test.limit_at_largest > 0) limits[std::ranges::max(sizes)] = test.limit_at_largest;
    std::vector<std::pair<std::uint64_t, double>> points;
    points.reserve(sizes.size());
    for (const std::uint64_t bytes : sizes) points.emplace_back(bytes, limits[bytes]);
    return points;
}

std::string describe_case(const Case& each, const LayoutConfig& layout) {
    const PlannedCase& planned = each.planned;
    std::string text = (each.tunes() ? "tuning " : "") + planned.test;
    if (planned.bytes > 0)
        text += " " + describe_sizes(each.tunes() ? each.least_tuned_bytes : planned.bytes, planned.bytes);
    if (!planned.variant.empty()) text += fmt::format(" (variant {})", planned.variant);
    return fmt::format("{} on {}", text, layout.description);
}

/// With `all` hosts or GPUs the number of ranks is not known yet, and replay_test refuses what does not fit.
void add_workload(Case& each, const CaseWorkload& workload, const TestConfig& test) {
    each.workload = workload;
    each.planned.digest += workload_digest_mark + workload.digest;
    each.flags.insert(each.flags.begin(), {"--workload", workload.content->file});
    const std::int64_t ranks = std::int64_t{each.rank_layout.nodes} * each.rank_layout.ranks_per_node;
    if (ranks == 0 || ranks > workload::max_workload_ranks) return;
    try {
        workload.plan(static_cast<int>(ranks), each.flags);
    } catch (const UsageError& error) {
        throw YamlError(test.line, fmt::format("{} cannot run. {}", each.description, error.what()));
    }
}

void add_cases(std::vector<Case>& cases, const MatrixConfig& config, const LayoutConfig& layout,
               const Environment& inherited, const std::filesystem::path& folder) {
    const std::vector<TestConfig>& tests = layout.tests.empty() ? config.tests : layout.tests;
    if (tests.empty()) {
        throw YamlError(layout.line,
                        fmt::format("the layout '{}' has no tests. Add one, as in tests: [allreduce].", layout.name));
    }
    std::vector<VariantConfig> variants = layout.variants.empty() ? config.variants : layout.variants;
    if (variants.empty()) variants.emplace_back();
    for (const TestConfig& test : tests) {
        const CaseWorkload workload = test.workload.kind == YamlNode::Kind::null
                                          ? CaseWorkload{}
                                          : read_case_workload(test.workload, folder, inherited);
        const auto settings_under = [&](const VariantConfig& variant) {
            return merge_levels({&config.settings, &layout.settings, &test.settings, &variant.settings},
                                test.is_collective ? nullptr : &test.settings);
        };
        for (const auto& [bytes, limit] : points_of(test, layout, settings_under({}).sizes)) {
            for (const VariantConfig& variant : variants) {
                const Settings settings = settings_under(variant);
                if (settings.tuning_file && bytes != std::ranges::max(settings.sizes)) continue;
                if (cases.size() == max_cases) {
                    throw YamlError(
                        layout.line,
                        fmt::format("with the layout '{}', the matrix has more than {} cases. Split the file.",
                                    layout.name, max_cases));
                }
                cases.push_back(case_of({layout.name, test.label, variant.name, bytes, limit}, test.program,
                                        layout.rank_layout, settings, inherited));
                if (settings.tuning_file) add_tuning(cases.back(), test, settings, folder, inherited);
                cases.back().description = describe_case(cases.back(), layout);
                if (settings.tuning_file) refuse_second_tuning(cases, *settings.tuning_file);
                if (workload.content) add_workload(cases.back(), workload, test);
            }
        }
    }
}

std::string name_from_path(const std::string& path) {
    std::string name = std::filesystem::path(path).stem().string().substr(0, 64);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
    name.erase(0, name.find_first_not_of("-."));
    return name.empty() ? "matrix" : name;
}

}  // namespace

bool affects_measurement(std::string_view name) {
    return (name.starts_with("NCCL_") || name.starts_with("UCX_") || name.starts_with("FI_")) &&
           !name.starts_with("NCCL_DEBUG");
}

Matrix expand(const MatrixConfig& config, const Environment& inherited, const std::filesystem::path& folder) {
    Matrix matrix{config.name};
    for (const LayoutConfig& layout : config.layouts) add_cases(matrix.cases, config, layout, inherited, folder);
    const bool uses_gpus =
        std::ranges::any_of(config.layouts, [](auto& layout) { return layout.rank_layout.is_on_gpus; });
    matrix.preflight =
        case_of({}, "preflight", uses_gpus ? RankLayout{} : RankLayout{.ranks_per_node = 1, .is_on_gpus = false},
                {.variables = config.settings.variables, .timeout_s = config.settings.timeout_s}, inherited);
    return matrix;
}

Matrix read_matrix(std::istream& bytes, const std::string& path, const Environment& inherited) {
    try {
        Matrix matrix = expand(config_from(read_yaml(bytes)), inherited, std::filesystem::path(path).parent_path());
        if (matrix.name.empty()) matrix.name = name_from_path(path);
        return matrix;
    } catch (const YamlError& fault) {
        throw UsageError(fmt::format("{}, line {}: {}", log_name(path), fault.line(), fault.what()));
    }
}

Matrix read_matrix(const std::string& path, const Environment& inherited) {
    return read_matrix(*open_log(path), path, inherited);
}

}  // namespace rollcall::matrix
