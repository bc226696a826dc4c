#pragma once

#include <string>
#include <vector>

#include "layout/parallel_layout.hpp"
#include "workload/workload.hpp"

namespace rollcall::workload {

/// Throws YamlError if a name is given twice, or if a call uses a group or a dimension that the workload lacks.
void check_names(const Workload& workload);

/// The groups of one name that take part in a call.
struct ChosenGroups {
    std::vector<int> numbers;  ///< ascending, and without the groups of one rank
    std::vector<int> sizes;    ///< ascending, and each once
    bool is_all = true;        ///< `only` left no group out
};

/// A workload's groups on the ranks of one job.
class WorkloadGroups {
public:
    /// The workload must have passed `check_names`. Throws YamlError if it does not fit the ranks.
    WorkloadGroups(const Workload& workload, const std::vector<Rank>& ranks);

    const std::string& layout() const { return plan_.layout; }

    /// Null for a dimension or a combined group of one rank.
    const Partition* partition(const std::string& name) const;

    /// Throws UsageError if `only` holds no group, or a part of one.
    ChosenGroups choose(const std::string& name, const Selection& only) const;

private:
    std::vector<bool> selected_ranks(const Selection& only) const;

    int ranks_;
    LayoutPlan plan_;
    std::vector<ListedGroups> listed_;
};

}  // namespace rollcall::workload
