#include "login/launch/abandoned_runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/launch/job_files.hpp"
#include "login/launch/survey.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

/// Asks those of the ticket's hosts that are on `route`. `keep_lost` gets the run without rows if none has it any more.
void fetch_by_ticket(const Route& route, Ticket& ticket, const RunKeeper& keep, const RunKeeper& keep_lost) {
    Cluster part = route.cluster();
    std::erase_if(part.machines,
                  [&](const Machine& machine) { return std::ranges::count(ticket.hosts(), machine.name) == 0; });
    if (part.machines.empty()) return;
    const Route part_builder(part, route.settings(), route.caller());
    const JobFiles files(part_builder, forwarding_of(part_builder), ticket.folder());
    const Haul haul = files.fetch("");
    if (haul.record && !keep(*haul.record)) return;
    // The ticket may outlive this, and readers must not show the run twice.
    if (haul.record) ticket.mark_stored();
    files.remove(haul);
    if (part.machines.size() != ticket.hosts().size() || !haul.silent.empty() || !haul.problems.empty()) return;
    const auto lost = ticket.run_without_rows(fmt::format(
        "Its rows and verdict are no longer in {} on {}. Run it again.", ticket.folder(), list_of(ticket.hosts())));
    if (!lost || keep_lost(*lost)) ticket.tear_up();
}

Route route_of(const Ticket& ticket) {
    const TicketDetails& details = ticket.details();
    Cluster cluster{.source = "hosts", .ssh_key = details.ssh_key};
    for (std::size_t i = 0; i < ticket.hosts().size(); ++i)
        cluster.machines.push_back(
            {.name = ticket.hosts()[i], .user = details.users[i], .ssh_port = details.ssh_ports[i]});
    const LaunchSettings settings{.starter = details.needs_ssh ? Starter::ssh : Starter::automatic,
                                  .starter_arguments = details.ssh_arguments,
                                  .program_folder = details.program_folder};
    return {cluster, settings, find_caller(settings, {})};
}

}  // namespace

TicketDetails ticket_details(const Route& route, RunRecord run) {
    const LaunchSettings& settings = route.settings();
    TicketDetails details{.run = std::move(run),
                          .ssh_key = route.cluster().ssh_key,
                          .needs_ssh = settings.starter == Starter::ssh,
                          .program_folder = settings.program_folder};
    if (details.needs_ssh) details.ssh_arguments = settings.starter_arguments;
    for (const Machine& machine : route.cluster().machines) {
        details.users.push_back(machine.user);
        details.ssh_ports.push_back(machine.ssh_port);
    }
    return details;
}

void fetch_abandoned_runs(const Route& route, const std::filesystem::path& beside, const RunKeeper& keep) {
    for (const auto& ticket : Ticket::take_abandoned(beside))
        fetch_by_ticket(route, *ticket, keep, [](const RunRecord&) { return true; });
}

Words store_abandoned_runs(const Route& route, const std::filesystem::path& results) {
    Words stored;
    const RunKeeper store = [&](const RunRecord& record) {
        try {
            std::ranges::move(store_runs(results, {record}), std::back_inserter(stored));
        } catch (const Failure&) {
            return false;
        }
        return true;
    };
    for (const auto& ticket : Ticket::take_abandoned(results)) fetch_by_ticket(route, *ticket, store, store);
    return stored;
}

Words recover_abandoned_runs(const std::filesystem::path& results, bool silent_are_dead) {
    Words stored;
    const RunKeeper store = [&](const RunRecord& record) {
        std::ranges::move(store_runs(results, {record}), std::back_inserter(stored));
        return true;
    };
    for (const auto& ticket : Ticket::take_abandoned(results, silent_are_dead))
        fetch_by_ticket(route_of(*ticket), *ticket, store, store);
    return stored;
}

}  // namespace rollcall
