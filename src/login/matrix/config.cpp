#include "login/matrix/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "core/duration.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/launch/test_flags.hpp"
#include "login/launch/test_names.hpp"
#include "workload/workload_reader.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::matrix {
namespace {

using Node = const YamlNode&;

constexpr int max_nodes = 1 << 20;
constexpr int max_per_node = 1024;

/// Flags that would make a case differ from what the report says, and what to use instead.
constexpr std::pair<std::string_view, std::string_view> reserved_flags[] = {
    {"--size", "use sizes"},
    {"--minbytes", "use sizes"},
    {"--maxbytes", "use sizes"},
    {"-b", "use sizes"},
    {"-e", "use sizes"},
    {"--min-busbw", "use min_busbw"},
    {"--ngpus", "use gpus_per_node"},
    {"-g", "use gpus_per_node"},
    {"--backend", "use gpus_per_node or processes_per_node"},
    {"--expect-ranks", "use nodes and gpus_per_node"},
    {"--group-hosts", "use nodes"},
    {"--timeout", "use timeout"},
    {"-T", "use timeout"},
    {"--workload", "use workload"},
    {"--tune", "use tune"},
    {"--results", "use --out-dir"}};

constexpr std::string_view flag_separators = " \t\n\v\f\r";

/// Splits at the spaces that are outside any `${...}`.
std::vector<std::string> typed_words_in(std::string_view text) {
    std::vector<std::string> words(1);
    int depth = 0;
    for (const char letter : text) {
        if (letter == '{' && words.back().ends_with('$')) ++depth;
        if (letter == '}' && depth > 0) --depth;
        if (depth == 0 && flag_separators.find(letter) != std::string_view::npos) {
            words.emplace_back();
        } else {
            words.back() += letter;
        }
    }
    std::erase(words, "");
    return words;
}

std::vector<TypedFlag> flags_of(Node node, bool is_of_a_diagnostic) {
    std::vector<TypedFlag> words;
    const auto add = [&](const std::string& word, bool is_split) {
        words.push_back({{YamlNode::Kind::text, node.line, node.key, word}, is_split});
        refuse_reserved_flag(words.back().word, is_of_a_diagnostic);
    };
    if (node.kind == YamlNode::Kind::list) {
        for (Node item : node.items) add(text_of(item), false);
    } else {
        if (text_of(node).find_first_of("'\"\\") != std::string::npos) {
            refuse(node,
                   "quotes and backslashes do not work here. For a word with a space in it, write a list: [--split, "
                   "MOD 8].");
        }
        for (const std::string& word : typed_words_in(node.text))
            add(word, word.find_first_of(flag_separators) != std::string::npos);
    }
    return words;
}

std::vector<YamlNode> variables_of(Node node) {
    std::vector<YamlNode> variables;
    for (Node entry : entries_of(node)) {
        const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
        if (entry.key.empty() || std::isdigit(static_cast<unsigned char>(entry.key[0])) != 0 ||
            !std::ranges::all_of(entry.key, is_plain)) {
            refuse(entry, "a variable's name may have only letters, digits and _. Write NAME: value.");
        }
        if (entry.key == gpu_vendor.visible_devices) refuse(entry, "choose GPUs with a layout's gpus.");
        variables.push_back({YamlNode::Kind::text, entry.line, entry.key, text_of(entry)});
    }
    return variables;
}

std::vector<std::uint64_t> sizes_of(Node node) {
    std::vector<std::uint64_t> sizes;
    std::set<std::uint64_t> seen;
    for (Node item : items_of(node)) {
        try {
            sizes.push_back(parse_bytes(text_of(item)));
        } catch (const YamlError&) {
            throw;
        } catch (const UsageError& error) {
            refuse(item, error.what());
        }
        if (sizes.back() == 0) refuse(item, "a size of 0 tests nothing.");
        if (!seen.insert(sizes.back()).second) refuse(item, fmt::format("{} is given twice.", item.text));
    }
    return sizes;
}

double busbw_of(Node node) {
    std::string_view text = text_of(node);
    if (text.ends_with("GB/s")) text.remove_suffix(4);
    const double busbw = to_number<double>(trim(text)).value_or(0);
    if (!std::isfinite(busbw) || busbw <= 0) {
        refuse(node, fmt::format("'{}' is not a number of GB/s above 0, such as 48.9.", node.text));
    }
    return busbw;
}

void take_limits(TestConfig& test, Node node) {
    if (node.kind != YamlNode::Kind::map) {
        test.limit_at_largest = busbw_of(node);
        return;
    }
    if (node.items.empty()) refuse(node, "the mapping is empty.");
    for (Node entry : node.items) {
        if (!test.limit_at.emplace(parse_bytes(entry.key), busbw_of(entry)).second) {
            refuse(entry, "this size has a limit already.");
        }
    }
}

/// `keys`, and then those that every level has.
std::vector<Key> with_settings(std::vector<Key> keys, Settings& settings, const TestConfig* test = nullptr) {
    keys.push_back({"env", [&](Node node) { settings.variables = variables_of(node); }});
    keys.push_back({"flags", [&settings, test](Node node) {
                        settings.flags = flags_of(node, test != nullptr && !test->is_collective);
                    }});
    keys.push_back({"timeout", [&](Node node) { settings.timeout_s = parse_duration_s(text_of(node)); }});
    keys.push_back({"tune", [&](Node node) {
                        settings.tuning_file = YamlNode{YamlNode::Kind::text, node.line, node.key, text_of(node)};
                    }});
    return keys;
}

Key sizes_key(Settings& settings) {
    return {"sizes", [&](Node node) { settings.sizes = sizes_of(node); }};
}

void take_program(TestConfig& test, Node node, const std::string& name) {
    try {
        const KnownTest known = test_named(name);
        test.program = known.name;
        test.is_collective = known.is_collective;
    } catch (const UsageError& error) {
        throw YamlError(node.line, error.what());
    }
}

TestConfig test_from(Node node, const std::string& label) {
    const bool is_file = has_yaml_ending(label);
    TestConfig test{node.line, is_file ? workload::name_of_file(label) : checked_name(node, label)};
    const auto has = [&](const char* key) { return std::ranges::count(entries_of(node), key, &YamlNode::key) > 0; };
    const auto take_workload = [&](int line, const std::string& path) {
        test.workload = {YamlNode::Kind::text, line, "workload", path};
    };
    if (is_file) take_workload(node.line, label);
    if (is_file || has("workload")) {
        take_program(test, node, std::string(replay_diagnostic.name));
    } else if (!has("test")) {
        take_program(test, node, label);
        test.label = test.program;
    }
    take_keys(node, with_settings({{"test", [&](Node own) { take_program(test, own, text_of(own)); }},
                                   {"workload", [&](Node own) { take_workload(own.line, text_of(own)); }},
                                   {"min_busbw", [&](Node own) { take_limits(test, own); }},
                                   sizes_key(test.settings)},
                                  test.settings, &test));
    const bool has_workload = test.workload.kind != YamlNode::Kind::null;
    if (has_workload && test.program != replay_diagnostic.name)
        refuse(test.workload, fmt::format("{} takes no workload. Remove either test or workload.", test.program));
    if (!has_workload && test.program == replay_diagnostic.name)
        refuse(node, "replay needs a workload. Name its file in place of the test, as in tests: [job.yaml].");
    if (!test.is_collective && (!test.settings.sizes.empty() || test.limit_at_largest > 0 || !test.limit_at.empty())) {
        refuse(node, fmt::format("{} takes neither sizes nor min_busbw. Give it flags of its own.", test.program));
    }
    if (!test.is_collective && test.settings.tuning_file)
        refuse(*test.settings.tuning_file, fmt::format("{} cannot be tuned. Remove this key.", test.program));
    return test;
}

/// Names, or a mapping from names to settings, or a list of either.
std::vector<TestConfig> tests_of(Node node) {
    std::vector<TestConfig> tests;
    std::set<std::string> labels;
    const auto add = [&](Node settings, const std::string& label) {
        tests.push_back(test_from(settings, label));
        if (labels.insert(tests.back().label).second) return;
        const TestConfig& test = tests.back();
        throw YamlError(
            settings.line,
            fmt::format("{} is given twice. Give the second one its own name, as in `again: {{{}}}`.", test.label,
                        test.workload.text.empty() ? "test: " + test.program : "workload: " + test.workload.text));
    };
    for (Node item : items_of(node)) {
        if (item.kind != YamlNode::Kind::map) add({.line = item.line}, text_of(item));
        for (Node entry : item.items) {
            if (entry.key == "workload" && entry.kind == YamlNode::Kind::text) {
                refuse(entry, fmt::format("write the file's name alone, or give the test a name, as in `job: "
                                          "{{workload: {}}}`.",
                                          text_of(entry)));
            }
            add(entry, entry.key);
        }
    }
    if (tests.empty()) refuse(node, "name a test, such as allreduce.");
    return tests;
}

std::vector<VariantConfig> variants_of(Node node) {
    std::vector<VariantConfig> variants;
    for (Node entry : entries_of(node)) {
        VariantConfig& variant = variants.emplace_back(VariantConfig{checked_name(entry, entry.key)});
        take_keys(entry, with_settings({}, variant.settings));
    }
    if (variants.empty()) refuse(node, "name a variant, or leave this out.");
    return variants;
}

int count_or_all(Node node, int most) {
    return to_lower(text_of(node)) == "all" ? RankLayout::all : whole_number_of(node, 1, most);
}

void take_gpus(RankLayout& rank_layout, Node node) {
    for (Node item : items_of(node)) {
        if (text_of(item).find(',') != std::string::npos) refuse(item, fmt::format("write a list: [{}].", item.text));
        const int gpu = whole_number_of(item, 0, max_per_node - 1);
        if (std::ranges::count(rank_layout.gpus, gpu) > 0) refuse(item, fmt::format("GPU {} is given twice.", gpu));
        rank_layout.gpus.push_back(gpu);
    }
    if (node.kind != YamlNode::Kind::list) {
        refuse(node, fmt::format("write gpus: [{0}] for that one GPU, or gpus_per_node: {0} for that number of GPUs.",
                                 node.text));
    }
    if (rank_layout.ranks_per_node != RankLayout::all && rank_layout.ranks_per_node != std::ssize(rank_layout.gpus)) {
        refuse(node, fmt::format("this lists {}, but gpus_per_node is {}.", count_of(rank_layout.gpus.size(), "GPU"),
                                 rank_layout.ranks_per_node));
    }
    rank_layout.ranks_per_node = static_cast<int>(rank_layout.gpus.size());
}

std::string default_name(const RankLayout& rank_layout) {
    const auto word = [](int count) { return count == RankLayout::all ? "all" : std::to_string(count); };
    if (rank_layout.nodes == RankLayout::all && rank_layout.ranks_per_node == RankLayout::all) return "all";
    return fmt::format("{}x{}", word(rank_layout.nodes), word(rank_layout.ranks_per_node));
}

std::string describe_layout(const RankLayout& layout) {
    const std::string hosts = layout.nodes == RankLayout::all ? "all hosts" : count_of(layout.nodes, "host");
    if (layout.ranks_per_node == RankLayout::all) return hosts + " with all GPUs";
    const int count = layout.ranks_per_node;
    const std::string ranks =
        layout.is_on_gpus ? count_of(count, "GPU") : fmt::format("{} process{}", count, count == 1 ? "" : "es");
    return fmt::format("{} with {}{}", hosts, ranks, layout.nodes == 1 ? "" : " each");
}

LayoutConfig layout_from(Node node) {
    LayoutConfig layout{node.line};
    RankLayout& rank_layout = layout.rank_layout;
    const auto take_processes = [&](Node own) {
        if (std::ranges::any_of(node.items, [](Node entry) { return entry.key.starts_with("gpus"); })) {
            refuse(own, "a layout has either GPUs or processes in host memory, not both. Remove one of the keys.");
        }
        rank_layout.ranks_per_node = whole_number_of(own, 1, max_per_node);
        rank_layout.is_on_gpus = false;
    };
    if (node.kind != YamlNode::Kind::map) refuse(node, "a layout is a mapping, such as {nodes: 2, gpus_per_node: 8}.");
    take_keys(node, with_settings({{"name", [&](Node own) { layout.name = checked_name(own, text_of(own)); }},
                                   {"nodes", [&](Node own) { rank_layout.nodes = count_or_all(own, max_nodes); }},
                                   {"gpus_per_node",
                                    [&](Node own) { rank_layout.ranks_per_node = count_or_all(own, max_per_node); }},
                                   {"gpus", [&](Node own) { take_gpus(rank_layout, own); }},
                                   {"processes_per_node", take_processes},
                                   {"tests", [&](Node own) { layout.tests = tests_of(own); }},
                                   {"variants", [&](Node own) { layout.variants = variants_of(own); }},
                                   sizes_key(layout.settings)},
                                  layout.settings));
    if (layout.name.empty()) layout.name = default_name(rank_layout);
    layout.description = describe_layout(rank_layout);
    if (layout.name != default_name(rank_layout)) layout.description += fmt::format(" (layout {})", layout.name);
    return layout;
}

std::vector<LayoutConfig> layouts_of(Node node) {
    std::vector<LayoutConfig> layouts;
    std::map<std::string, int> line_of;
    for (Node item : items_of(node)) {
        const LayoutConfig& layout = layouts.emplace_back(layout_from(item));
        if (const auto [first, is_new] = line_of.emplace(layout.name, layout.line); !is_new) {
            refuse(item, fmt::format("the layout on line {} is also called '{}'. Give each layout its own name.",
                                     first->second, layout.name));
        }
    }
    return layouts;
}

}  // namespace

void refuse_reserved_flag(const YamlNode& word, bool is_of_a_diagnostic) {
    const std::string flag = word.text.substr(0, word.text.starts_with("--") ? word.text.find('=') : 2);
    for (const auto& [own, advice] : reserved_flags) {
        if (flag != own || (is_of_a_diagnostic && advice == "use sizes")) continue;
        refuse(word, fmt::format("the matrix sets {} itself: {}.", flag, advice));
    }
}

MatrixConfig config_from(const YamlNode& root) {
    MatrixConfig config;
    take_keys(root, with_settings({{"name", [&](Node node) { config.name = checked_name(node, text_of(node)); }},
                                   {"layouts", [&](Node node) { config.layouts = layouts_of(node); }},
                                   {"tests", [&](Node node) { config.tests = tests_of(node); }},
                                   {"variants", [&](Node node) { config.variants = variants_of(node); }},
                                   sizes_key(config.settings)},
                                  config.settings));
    if (config.layouts.empty())
        refuse(root, "there are no layouts. Add one, as in layouts: [{nodes: 2, gpus_per_node: 8}].");
    return config;
}

}  // namespace rollcall::matrix
