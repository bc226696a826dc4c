#pragma once

#include <vector>

namespace rollcall {

/// For a fraction of 0.5, this is the upper of two middle values. `values` must not be empty.
double quantile(std::vector<double> values, double fraction);

/// The lower of two middle values, which suits times, because noise only makes a time longer. 0 if `values` is empty.
double lower_median(std::vector<double> values);

}  // namespace rollcall
