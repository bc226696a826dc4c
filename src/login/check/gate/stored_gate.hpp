#pragma once

#include "login/check/gate/answer.hpp"

namespace rollcall::gate {

/// What `--results` stores: the tests' runs, and then a check of one host that links them, so that the history counts
/// the gate as one run. `own` has the check's id, dates and command.
std::vector<RunRecord> records_to_store(const GateRuns& runs, Run own, const std::string& host);

}  // namespace rollcall::gate
