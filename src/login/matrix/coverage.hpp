#pragma once

#include "login/matrix/placement.hpp"

// Which hosts a case has tested, and which it has not.

namespace rollcall::matrix {

/// Adds the `coverage_facts` to `record`, which is the run of `placed`. `hosts` are all those of the matrix.
void add_coverage(RunRecord& record, const PlacedCase& placed, const std::vector<std::string>& hosts,
                  const Survey& survey);

/// `, in 4 groups side by side`, `, for node09` or "": what a run adds to its case's description.
std::string describe_groups(const PlacedCase& placed);

/// A warning about the cases without a limit whose groups cannot be compared because only one fits at a time, or "".
std::string uncompared_groups_warning(const Matrix& matrix, const Cluster& cluster);

}  // namespace rollcall::matrix
