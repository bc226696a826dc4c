#pragma once

#include "importer/logged_run.hpp"
#include "importer/test_log.hpp"

namespace rollcall {

/// The run as Rollcall would have recorded it. It is a PASS only if the log shows all that was asked, and a good end.
RunRecord record_of(LoggedRun logged, const LogContext& context);

}  // namespace rollcall
