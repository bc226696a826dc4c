#pragma once

#include <cstddef>
#include <vector>

#include "workload/workload.hpp"
#include "yaml/yaml_tree.hpp"

// Reads the parts of one workload file. Everything here throws YamlError.

namespace rollcall::workload {

/// Reads lists such as `[0, 2, 8-15]`, and limits how many numbers they hold in all.
class NumberLists {
public:
    /// Takes a list, or one number or range.
    std::vector<int> read(const YamlNode& node, int least);

private:
    std::size_t numbers_ = 0;
};

/// Reads an entry of the step that is one call.
StepEntry read_call(const YamlNode& node, NumberLists& lists);

}  // namespace rollcall::workload
