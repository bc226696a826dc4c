#pragma once

#include <string_view>

#include "core/records.hpp"

// A training job's parallel dimensions, and the groups of ranks that they make.

namespace rollcall {

/// The group of all ranks.
constexpr const char* world_name = "world";

struct Dimension {
    static constexpr int automatic = 0;

    std::string name;
    int size = 1;
};

/// The ranks that differ only in these dimensions.
struct CombinedGroup {
    std::string name;
    std::vector<std::string> dimensions;
};

struct ParallelLayout {
    static constexpr std::size_t max_names = 64;

    std::vector<Dimension> dimensions;  ///< innermost first: neighbouring ranks differ in the first
    std::vector<CombinedGroup> groups;
};

// These throw UsageError.
/// Returns `text` if it can name a dimension or a group.
std::string layout_name(std::string_view text);
/// Reads `tp=2,dp=auto`.
std::vector<Dimension> parse_dimensions(std::string_view text);
/// Reads `NAME=dim+dim`.
CombinedGroup parse_combined_group(std::string_view text);
/// Names must be unique, and a combined group may span only the layout's dimensions.
void validate_layout(const ParallelLayout& layout);

// These write the syntax that the parsers read.
std::string format_dimensions(const std::vector<Dimension>& dimensions);
std::string format_combined_groups(const std::vector<CombinedGroup>& groups);

/// A division of all ranks into groups of one size, in which each rank gets a communicator.
struct Partition {
    std::string name;
    std::string dimensions;   ///< `tp+pp`; empty for the world
    int members = 1;          ///< the number of ranks in each group
    std::vector<Rank> ranks;  ///< each has its `group` set; groups are numbered from 0
};

struct LayoutPlan {
    std::string layout;                 ///< with `auto` replaced by its size
    std::vector<Partition> partitions;  ///< the world, the dimensions, then the combined groups; none after a finding
    std::vector<std::string> notes;
    std::vector<Finding> findings;
    std::vector<Dimension> dimensions;  ///< those of `layout`
};

/// ERROR unless the dimensions multiply to the number of ranks. A dimension or group of size 1 gets no partition.
LayoutPlan plan_layout(const ParallelLayout& layout, const std::vector<Rank>& ranks);

}  // namespace rollcall
