#include "login/check/check.hpp"

#include "core/errors.hpp"

namespace rollcall::check {

int check_cluster(const CheckOptions& /*options*/) { throw Failure("this build cannot check a cluster yet."); }

}  // namespace rollcall::check
