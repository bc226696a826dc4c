#include "layout/parallel_layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_layout_name_length = 32;

/// The terms are trimmed, and empty ones are kept.
std::vector<std::string_view> terms_of(std::string_view text, char separator) {
    std::vector<std::string_view> terms;
    for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
        end = text.find(separator, start);
        terms.push_back(trim(text.substr(start, end - start)));
    }
    return terms;
}

bool is_automatic(const Dimension& dimension) { return dimension.size == Dimension::automatic; }

Partition partition_along(const std::string& name, const std::vector<std::string>& spanned,
                          const std::vector<Dimension>& dimensions, const std::vector<Rank>& ranks) {
    Partition partition{name, fmt::format("{}", fmt::join(spanned, "+")), 1, ranks};
    for (Rank& rank : partition.ranks) rank.group = 0;
    int stride = 1;
    int groups = 1;
    for (const auto& [dimension, size] : dimensions) {
        if (std::ranges::count(spanned, dimension) > 0) {
            partition.members *= size;
        } else {
            for (Rank& rank : partition.ranks) rank.group += rank.rank / stride % size * groups;
            groups *= size;
        }
        stride *= size;
    }
    return partition;
}

}  // namespace

std::string layout_name(std::string_view text) {
    const auto may_follow = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
    if (text.empty() || text.size() > max_layout_name_length ||
        std::isalpha(static_cast<unsigned char>(text[0])) == 0 || !std::ranges::all_of(text, may_follow)) {
        throw UsageError(fmt::format("'{}' is not a name. Give up to {} letters, digits, _ and -, with a letter first.",
                                     text, max_layout_name_length));
    }
    if (text == world_name) throw UsageError("'world' is the communicator of all ranks. Choose another name.");
    return std::string(text);
}

std::vector<Dimension> parse_dimensions(std::string_view text) {
    std::vector<Dimension> dimensions;
    for (const std::string_view term : terms_of(text, ',')) {
        const std::vector<std::string_view> sides = terms_of(term, '=');
        if (sides.size() != 2)
            throw UsageError(fmt::format("'{}' is not NAME=SIZE. Give a list such as tp=8,pp=2,dp=auto.", term));
        const int size = to_number<int>(sides[1]).value_or(0);
        if (size < 1 && to_lower(sides[1]) != "auto")
            throw UsageError(fmt::format("'{}' has no size. Give a whole number of ranks from 1, or auto.", term));
        dimensions.push_back({layout_name(sides[0]), size});
    }
    if (std::ranges::count_if(dimensions, is_automatic) > 1)
        throw UsageError("only one dimension may be auto. Give the others a size.");
    return dimensions;
}

CombinedGroup parse_combined_group(std::string_view text) {
    const std::vector<std::string_view> sides = terms_of(text, '=');
    if (sides.size() != 2 || sides[1].empty())
        throw UsageError(fmt::format("'{}' is not NAME=DIM+DIM. Give a group such as model=tp+pp.", text));
    CombinedGroup group{layout_name(sides[0])};
    for (const std::string_view term : terms_of(sides[1], '+')) {
        if (std::ranges::count(group.dimensions, term) > 0)
            throw UsageError(fmt::format("'{}' has {} twice. Give each dimension once.", text, term));
        group.dimensions.push_back(layout_name(term));
    }
    return group;
}

void validate_layout(const ParallelLayout& layout) {
    if (layout.dimensions.size() + layout.groups.size() > ParallelLayout::max_names)
        throw UsageError(fmt::format("a layout may have at most {} dimensions and groups.", ParallelLayout::max_names));
    std::set<std::string> taken;
    const auto take = [&](const std::string& name) {
        if (!taken.insert(name).second)
            throw UsageError(fmt::format("'{}' is named twice. Give each dimension and group its own name.", name));
    };
    for (const Dimension& dimension : layout.dimensions) take(dimension.name);
    for (const CombinedGroup& group : layout.groups) {
        take(group.name);
        for (const std::string& name : group.dimensions) {
            if (std::ranges::count(layout.dimensions, name, &Dimension::name) > 0) continue;
            throw UsageError(
                fmt::format("the group {} spans '{}', which is not a dimension of the layout {}. Correct the name, or "
                            "add that dimension to the layout.",
                            group.name, name, format_dimensions(layout.dimensions)));
        }
    }
}

std::string format_dimensions(const std::vector<Dimension>& dimensions) {
    std::vector<std::string> terms;
    terms.reserve(dimensions.size());
    for (const Dimension& each : dimensions)
        terms.push_back(fmt::format("{}={}", each.name, is_automatic(each) ? "auto" : std::to_string(each.size)));
    return fmt::format("{}", fmt::join(terms, ","));
}

std::string format_combined_groups(const std::vector<CombinedGroup>& groups) {
    std::vector<std::string> terms;
    terms.reserve(groups.size());
    for (const auto& [name, dimensions] : groups)
        terms.push_back(fmt::format("{}={}", name, fmt::join(dimensions, "+")));
    return fmt::format("{}", fmt::join(terms, " "));
}

LayoutPlan plan_layout(const ParallelLayout& layout, const std::vector<Rank>& ranks) {
    std::vector<Dimension> dimensions = layout.dimensions;
    const auto automatic = std::ranges::find_if(dimensions, is_automatic);
    const bool has_automatic = automatic != dimensions.end();
    // The product is a double, because an integer could overflow to the job's size.
    double needed = 1;
    int rest = static_cast<int>(ranks.size());
    for (const Dimension& each : dimensions) {
        if (is_automatic(each)) continue;
        needed *= each.size;
        rest = rest % each.size == 0 ? rest / each.size : 0;
    }
    if (has_automatic ? rest == 0 : rest != 1) {
        std::set<std::string> hosts;
        for (const Rank& rank : ranks) hosts.insert(rank.host);
        hosts.erase("");
        const std::string where = hosts.empty() ? "" : ", on " + list_of({hosts.begin(), hosts.end()});
        return {.findings = {{Verdict::error, -1, "",
                              fmt::format("the layout {} needs {}{:.15g} rank{}, but the job has {}{}. Check the "
                                          "launcher's counts of hosts and GPUs, or change the layout.",
                                          format_dimensions(dimensions), has_automatic ? "a multiple of " : "", needed,
                                          needed == 1 ? "" : "s", ranks.size(), where)}}};
    }
    if (has_automatic) automatic->size = rest;

    LayoutPlan plan{format_dimensions(dimensions), {partition_along(world_name, {}, {}, ranks)}};
    plan.dimensions = dimensions;
    plan.partitions[0].members = static_cast<int>(ranks.size());
    std::vector<std::string> lone;
    const auto add = [&](const std::string& name, const std::vector<std::string>& spanned) {
        Partition partition = partition_along(name, spanned, dimensions, ranks);
        if (partition.members == 1) return lone.push_back(name);
        plan.partitions.push_back(std::move(partition));
    };
    for (const Dimension& each : dimensions) add(each.name, {each.name});
    for (const auto& [name, spanned] : layout.groups) add(name, spanned);
    if (!lone.empty()) plan.notes.push_back(fmt::format("groups of one rank get no communicator: {}.", list_of(lone)));
    return plan;
}

}  // namespace rollcall
