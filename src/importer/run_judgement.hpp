#pragma once

#include "importer/logged_run.hpp"
#include "importer/test_log.hpp"

namespace rollcall {

/// Returns the run as Rollcall would have recorded it. It is a PASS only if the log has every requested size and a
/// footer that says OK.
RunRecord record_of(LoggedRun logged, const LogContext& context);

}  // namespace rollcall
