#pragma once

#include <map>
#include <optional>

#include "core/environment.hpp"
#include "yaml/yaml_tree.hpp"

// A matrix as its file states it. docs/acceptance.md gives the keys.

namespace rollcall::matrix {

/// One word of `flags`, before its variables are replaced.
struct TypedFlag {
    YamlNode word;
    bool is_split = false;  ///< split at spaces after expansion, as `${ITERS:---iters 50}` is
};

/// What the file, a layout, a test and a variant may each set.
struct Settings {
    std::vector<YamlNode> variables;  ///< as typed, and in order, since one may use another
    std::vector<TypedFlag> flags;
    std::vector<std::uint64_t> sizes;  ///< empty to inherit; a variant cannot set them
    std::optional<double> timeout_s;
    std::optional<YamlNode> tuning_file;  ///< its path, as typed
};

struct TestConfig {
    int line = 0;
    std::string label;
    std::string program;  ///< `allreduce`
    bool is_collective = true;
    YamlNode workload;  ///< the path of a replay's file, as typed
    Settings settings;
    double limit_at_largest = 0;  ///< GB/s
    std::map<std::uint64_t, double> limit_at;
};

struct VariantConfig {
    std::string name;
    Settings settings;
};

/// Where a layout's ranks are.
struct RankLayout {
    static constexpr int all = 0;

    int nodes = all;
    int ranks_per_node = all;
    std::vector<int> gpus;  ///< empty for the first `ranks_per_node` GPUs
    bool is_on_gpus = true;
};

struct LayoutConfig {
    int line = 0;
    std::string name;
    std::string description;  ///< `2 hosts with 8 GPUs each`, and the name if the file gives one
    RankLayout rank_layout;
    Settings settings;
    std::vector<TestConfig> tests;        ///< empty to inherit
    std::vector<VariantConfig> variants;  ///< empty to inherit
};

struct MatrixConfig {
    std::string name;  ///< may be empty
    Settings settings;
    std::vector<TestConfig> tests;
    std::vector<VariantConfig> variants;
    std::vector<LayoutConfig> layouts;
};

/// Throws YamlError if `word` is a flag that the matrix sets itself.
void refuse_reserved_flag(const YamlNode& word, bool is_of_a_diagnostic);

/// Throws YamlError.
MatrixConfig config_from(const YamlNode& root);

}  // namespace rollcall::matrix
