#pragma once

#include <string>
#include <string_view>

#include "importer/logged_run.hpp"

// The failure lines of nccl-tests often give only a source location. The cause is then in a line of free text.

namespace rollcall {

/// Whether `text` is one of the errors that stop nccl-tests during its set-up. They go to the standard error, so they
/// may come before a header that was buffered.
bool is_setup_error(std::string_view text);

/// Whether a line of any program reads as the report of an error.
bool reads_as_an_error(std::string_view text);

/// Keeps the first few different lines.
void add_cause(LoggedRun& run, std::string_view line);

/// Returns sentences that quote the run's causes and NCCL's warning, unless `finding` already has that warning. Each
/// starts with a space.
std::string quote_causes(const LoggedRun& run, std::string_view finding);

}  // namespace rollcall
