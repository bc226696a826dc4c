#pragma once

#include <istream>
#include <map>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "programs/fabric/search/experiment.hpp"

namespace rollcall::search {

/// Slurm's switches or blocks, as a forest. Switches with exactly the same children count as one, named `s1+s2`. A node
/// or switch that still has several parents is put under the one with the fewest nodes. `BlockSizes` adds parents named
/// `b1..b4`.
struct Topology {
    std::string file;
    std::vector<Switch> switches;
    std::map<std::string, int> leaves;  ///< the switch of each node
    std::vector<std::string> notes;     ///< about the parts of the file that do not form a tree
};

/// A topology.conf in the tree or the block form, or what `scontrol show topology` prints. Throws UsageError.
Topology read_topology(const std::string& path);
/// `name` is for messages.
Topology read_topology(std::istream& bytes, const std::string& name);

/// Sets the switches of `fabric` and the leaf of each host. Host names match with or without a domain. Returns an
/// INCOMPLETE finding if the file lacks some hosts, which get no leaf and are still tested.
std::vector<Finding> apply_topology(const Topology& topology, Fabric& fabric);

}  // namespace rollcall::search
