#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

// The lines of a topology.conf, before they are made into a tree.

namespace rollcall::search {

/// A switch, or a block.
struct SwitchLine {
    std::uint64_t line = 0;
    std::string name;
    std::vector<std::string> nodes;
    std::vector<std::string> switches;
};

struct TopologyLines {
    std::vector<SwitchLine> switches;  ///< each name once
    bool has_blocks = false;
    std::vector<std::uint64_t> block_sizes;  ///< each a power of two times the one before
};

/// Throws UsageError.
TopologyLines read_topology_lines(std::istream& bytes, const std::string& name);

[[noreturn]] void refuse_topology_line(const std::string& name, std::uint64_t line, std::string_view why);

}  // namespace rollcall::search
