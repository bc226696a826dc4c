#include "control/assembly.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "control/addresses.hpp"
#include "control/exchange.hpp"
#include "control/mpi_job.hpp"
#include "control/tcp_job.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using namespace std::chrono_literals;

/// What the lead sends over MPI.
struct Directions {
    Invitation invitation;
    std::string host;
    std::vector<std::string> ips;

    static void fields(auto& self, auto&& visit) {
        visit("token", self.invitation.token);
        visit("ports", self.invitation.ports);
        visit("one_host", self.invitation.one_host);
        visit("host", self.host);
        visit("ips", self.ips);
    }
};

std::vector<std::string> routes_to_lead(const Directions& directions) {
    if (directions.invitation.one_host) return {net::loopback};
    std::vector<std::string> ips = directions.ips;
    if (directions.host == net::local_hostname()) return ips;
    // An address that both hosts have, such as a container bridge's, leads only back here.
    const std::vector<std::string> own = net::own_ips();
    std::erase_if(ips, [&](const std::string& ip) { return std::ranges::count(own, ip) > 0; });
    if (ips.empty()) ips.emplace_back(net::loopback);  // the names differ, but the network is one
    return ips;
}

/// The hosts on which `succeeded` is false, known to all.
std::set<std::string> hosts_that_failed(Job& job, bool succeeded) {
    const std::vector<std::string> all = job.gather(succeeded ? "" : net::local_hostname());
    std::set<std::string> hosts(all.begin(), all.end());
    hosts.erase("");
    return broadcast(job, hosts);
}

/// Returns why it could not; nothing when it could.
std::string open_side_channel(Job& job, SideChannel& channel) {
    const std::vector<std::string> hosts = job.gather(net::local_hostname());
    Directions directions;
    if (job.is_lead()) {
        directions = {
            {random_token(), {0}, std::ranges::count(hosts, hosts[0]) == job.processes()}, hosts[0], net::own_ips()};
        const auto port = channel.open(0, job.processes(), directions.invitation);
        directions.invitation.ports.assign(port ? 1 : 0, port.value_or(0));
    }
    directions = broadcast(job, directions);

    const auto join = [&] {
        // Twice, since thousands at once can overflow the lead's queue.
        for (int attempt = 0; attempt < 2; ++attempt) {
            if (channel.join(routes_to_lead(directions), directions.invitation.ports, 4s)) return true;
        }
        return false;
    };
    auto failed = hosts_that_failed(
        job, job.is_lead() || (channel.open(job.process(), job.processes(), directions.invitation) && join()));
    if (failed.empty()) failed = hosts_that_failed(job, channel.await_tree(20s));
    if (failed.empty()) return "";
    channel.give_up();
    return fmt::format(
        "the watchdog's TCP side channel could not connect on {} (is there a firewall?). A hang will still end the "
        "job, but "
        "will not be traced to a rank.",
        list_of({failed.begin(), failed.end()}));
}

std::unique_ptr<Job> meet(const Launch& launch, Watchdog& watchdog) {
    const MeetingPoint& point = *launch.meeting;
    const std::string place =
        fmt::format("{} port {}", point.host, fold_ranges({point.ports.begin(), point.ports.end()}));
    const bool one_host = !point.spans_hosts && (point.host == "localhost" || net::is_loopback(point.host));
    SideChannel& channel = watchdog.channel();
    if (!channel.open(launch.process, launch.processes, {token_from(point.identity), point.ports, one_host})) {
        throw Failure(launch.process == 0
                          ? fmt::format("cannot listen at {}. Choose another with --rendezvous HOST:PORT.", place)
                          : "cannot listen on any TCP port.");
    }

    watchdog.progress().enter(fmt::format("waiting for process 0 to answer at {}", place));
    // Process 0 may start last, and in a container its name may resolve only once it has.
    for (auto pause = 20ms; launch.process != 0; pause = std::min(2 * pause, 500ms)) {
        if (channel.join(one_host ? std::vector<std::string>{net::loopback} : net::resolve(point.host), point.ports,
                         2s))
            break;
        std::this_thread::sleep_for(pause);
    }
    watchdog.progress().enter("waiting for every process to arrive");
    while (!channel.await_tree(1h)) continue;
    return make_tcp_job(channel);
}

}  // namespace

Assembly assemble(const Launch& launch, Watchdog& watchdog) {
    Assembly assembly;
    std::unique_ptr<Job>& job = assembly.job;
    std::string mismatch =
        fmt::format("{} started {} processes, which MPI cannot join", launch.description, launch.processes);
    if (launch.mpi_joins || launch.processes == 1) {
        watchdog.progress().enter("starting MPI (MPI_Init)");
        job = join_mpi_job(!launch.mpi_joins);
    }
    if (job && job->processes() < launch.processes) {
        mismatch = fmt::format("{} started {} processes, but MPI's world has {}", launch.description, launch.processes,
                               job->processes());
        std::exchange(job, nullptr)->leave();
    }

    if (!job) {
        if (!launch.meeting) {
            throw Failure(fmt::format("{}. {} Or give --rendezvous HOST:PORT.", mismatch, launch.mpi_fix), -1,
                          launch.process != 0);
        }
        job = meet(launch, watchdog);
    } else if (job->processes() > 1) {
        watchdog.progress().enter("opening the side channel");
        assembly.warning = open_side_channel(*job, watchdog.channel());
    }
    assembly.has_side_channel = assembly.warning.empty();
    job->barrier();
    assembly.is_heir = watchdog.all_arrived(job->process(), job->processes());
    return assembly;
}

}  // namespace rollcall
