#pragma once

#include <istream>
#include <map>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "programs/fabric/search/experiment.hpp"

namespace rollcall::search {

/// Slurm's switches or blocks, as a forest. Switches with the very same children count as one, named `s1+s2`. What
/// still has several parents is put under the one with the fewest nodes. `BlockSizes` adds parents named `b1..b4`.
struct Topology {
    std::string file;
    std::vector<Switch> switches;
    std::map<std::string, int> leaves;  ///< by node
    std::vector<std::string> notes;     ///< of what did not fit a tree
};

/// A topology.conf in the tree or the block form, or what `scontrol show topology` prints. Throws UsageError.
Topology read_topology(const std::string& path);
/// `name` is for messages.
Topology read_topology(std::istream& bytes, const std::string& name);

/// Sets the switches of `fabric` and the leaf of each host, which goes by its name, with or without a domain. The
/// result is an INCOMPLETE finding for the hosts that the file lacks, if any: they keep no leaf, and are still tested.
std::vector<Finding> apply_topology(const Topology& topology, Fabric& fabric);

}  // namespace rollcall::search
