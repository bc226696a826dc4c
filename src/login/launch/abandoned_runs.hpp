#pragma once

#include "login/launch/route.hpp"
#include "login/launch/ticket.hpp"

// Fetching the runs that killed callers left on their hosts.

namespace rollcall {

/// Hands over the runs that earlier callers left on these hosts, as when they were killed, by their tickets `beside` a
/// file. What cannot be fetched or kept is left for a later caller.
void fetch_abandoned_runs(const Route& route, const std::filesystem::path& beside, const RunKeeper& keep);

/// The same into a results file, where a run that its hosts no longer have is stored without rows. Returns their ids.
Words store_abandoned_runs(const Route& route, const std::filesystem::path& results);

/// The same from whichever hosts the tickets name. With `silent_are_dead`, also for callers on other hosts that have
/// stopped touching their tickets. Throws Failure.
Words recover_abandoned_runs(const std::filesystem::path& results, bool silent_are_dead);

/// For the ticket of a job on `route`.
TicketDetails ticket_details(const Route& route, RunRecord run);

}  // namespace rollcall
