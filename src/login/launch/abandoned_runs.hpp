#pragma once

#include "login/launch/command_builder.hpp"
#include "login/launch/pending_run.hpp"

// Fetching the runs that killed callers left on their hosts.

namespace rollcall {

/// Hands over the runs that earlier callers left on these hosts, as when they were killed, by their tickets `beside` a
/// file. What cannot be fetched or kept is left for a later caller.
void fetch_abandoned_runs(const CommandBuilder& builder, const std::filesystem::path& beside, const RunSaver& keep);

/// The same into a results file, where a run that its hosts no longer have is stored without rows. Returns their ids.
Argv store_abandoned_runs(const CommandBuilder& builder, const std::filesystem::path& results);

/// The same from whichever hosts the tickets name. With `includes_stale`, also for callers on other hosts that have
/// stopped touching their tickets. Throws Failure.
Argv recover_abandoned_runs(const std::filesystem::path& results, bool includes_stale);

/// For the ticket of a job on `builder`.
PendingRunDetails pending_run_details(const CommandBuilder& builder, RunRecord run);

}  // namespace rollcall
