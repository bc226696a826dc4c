#pragma once

#include "login/hosts/cluster.hpp"
#include "login/matrix/cases.hpp"

namespace rollcall::matrix {

/// `forwarded` are the variables that every job gets from the caller and the profiles.
MatrixPlan plan_of(const Matrix& matrix, const Cluster& cluster, const Environment& forwarded);

/// The first way in which `now` would test something other than `before` did, or "".
std::string first_difference(const MatrixPlan& before, const MatrixPlan& now);

}  // namespace rollcall::matrix
