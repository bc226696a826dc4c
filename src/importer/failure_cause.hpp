#pragma once

#include <string>
#include <string_view>

#include "importer/logged_run.hpp"

// nccl-tests' own failure lines often give only a place in its source. The cause is then in a line of free text.

namespace rollcall {

/// Whether it is one of the messages with which nccl-tests gives up while it sets up. They go to the standard error,
/// and so may come before a header that was buffered.
bool is_setup_error(std::string_view text);

/// Whether a line of any program reads as the report of an error.
bool reads_as_an_error(std::string_view text);

/// Keeps the first few different lines.
void add_cause(LoggedRun& run, std::string_view line);

/// Sentences that quote the run's causes and NCCL's warning, but for what `finding` holds already. Each begins with a
/// space. Empty if there is nothing to quote.
std::string quote_causes(const LoggedRun& run, std::string_view finding);

}  // namespace rollcall
