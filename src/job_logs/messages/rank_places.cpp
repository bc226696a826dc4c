#include "job_logs/messages/rank_places.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/text.hpp"

namespace rollcall::job_logs {
namespace {

constexpr int most_ranks_on_a_host = 1024;

std::string short_host_name(const std::string& host) {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos || mentions(host, ":");
    return to_lower(is_address ? host : host.substr(0, host.find('.')));
}

/// A name lookup that fails gives such a name, and a command with it would test the wrong machine.
bool names_no_host(const std::string& host) {
    return host.empty() || host.starts_with("localhost") || host.ends_with(".arpa") || host.starts_with("127.") ||
           host == "::1";
}

bool has_word(std::string_view text, std::string_view word) {
    const auto is_letter = [&](std::size_t at) {
        return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
    };
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
    }
    return false;
}

int least_job_size(const JobMessages& messages, int least_ranks) {
    int ranks = std::max(least_ranks, messages.highest_rank + 1);
    for (const RankExit& exit : messages.exits) ranks = std::max(ranks, exit.rank + 1);
    for (const WatchdogMessage& message : messages.watchdog) ranks = std::max(ranks, message.report.rank + 1);
    for (const RasReport& report : messages.ras) ranks = std::max(ranks, report.gpus);
    return ranks;
}

}  // namespace

// NCCL and RAS number ranks within a communicator, so they count only if that is as large as the job.
RankPlaces::RankPlaces(const JobMessages& messages, const NcclLogSummary& nccl, int least_ranks) : nccl_(nccl) {
    least_ranks = least_job_size(messages, least_ranks);
    if (nccl.world_size > 0 && nccl.world_size >= least_ranks) ranks_ = nccl.world_size;

    Claims by_nccl;
    for (const NcclRank& rank : nccl.ranks) {
        learn_spelling(rank.host);
        job_hosts_.insert(spelling_of(rank.host));
        if (ranks_ < 0 || rank.rank < 0) continue;
        by_nccl.emplace(rank.rank, rank.host);
        nccl_ranks_on_[spelling_of(rank.host)].push_back(&rank);
    }
    Claims by_label;
    for (const auto& claim : messages.labelled_hosts) {
        if (job_hosts_.contains(claim.second)) by_label.insert(claim);
    }
    // torchrun gives the ranks of a host consecutive numbers.
    Claims by_torchrun;
    for (const RankExit& exit : messages.exits) {
        const bool has_local_rank =
            exit.local_rank >= 0 && exit.local_rank <= std::min(exit.rank, most_ranks_on_a_host);
        for (int rank = exit.rank - (has_local_rank ? exit.local_rank : 0); rank <= exit.rank; ++rank)
            by_torchrun.emplace(rank, exit.host);
    }
    Claims by_ras;
    for (const RasReport& report : messages.ras) {
        for (const auto& [process, member] : report.memberships) {
            if (report.gpus == 0 || member.communicator_size < std::max(least_ranks, ranks_)) continue;
            ranks_ = member.communicator_size;
            rank_of_ras_process_[process] = member.rank;
            by_ras.emplace(member.rank, process.address);
        }
    }
    for (const Claims& claims : {by_torchrun, by_nccl, by_label, messages.prefixed_hosts, by_ras}) add_hosts(claims);
}

void RankPlaces::learn_spelling(const std::string& host) {
    if (!host.empty()) spelling_by_short_name_.emplace(short_host_name(host), host);
}

// Earlier claims go before later ones. A rank that one source puts on two hosts, as after a restart, gets none.
void RankPlaces::add_hosts(const Claims& claims) {
    std::map<int, std::set<std::string>> hosts_by_rank;
    for (const auto& [rank, host] : claims) {
        if (names_no_host(host)) continue;
        learn_spelling(host);
        hosts_by_rank[rank].insert(spelling_of(host));
    }
    for (const auto& [rank, hosts] : hosts_by_rank) {
        if (hosts_.contains(rank) || disputed_.contains(rank)) continue;
        job_hosts_.insert(hosts.begin(), hosts.end());
        if (hosts.size() == 1) {
            hosts_[rank] = *hosts.begin();
        } else {
            disputed_.insert(rank);
        }
    }
}

std::string RankPlaces::host_of(int rank) const {
    const auto host = hosts_.find(rank);
    return host == hosts_.end() ? "" : host->second;
}

std::string RankPlaces::spelling_of(const std::string& host) const {
    const auto owners = nccl_.hosts_by_address.find(host);
    const bool has_owner = owners != nccl_.hosts_by_address.end() && owners->second.size() == 1;
    const std::string& name = has_owner ? *owners->second.begin() : host;
    const auto spelling = spelling_by_short_name_.find(short_host_name(name));
    return spelling == spelling_by_short_name_.end() ? name : spelling->second;
}

std::string RankPlaces::host_in_path(const std::string& path) const {
    const std::filesystem::path file(to_lower(path));
    for (const std::string part : {file.filename(), file.parent_path().filename()}) {
        std::vector<std::string> named;
        std::ranges::copy_if(job_hosts_, std::back_inserter(named),
                             [&](const std::string& host) { return has_word(part, short_host_name(host)); });
        if (!named.empty()) return named.size() == 1 ? named[0] : "";
    }
    return "";
}

int RankPlaces::only_rank_on(const std::string& host, const auto& fits) const {
    const auto on_host = nccl_ranks_on_.find(host);
    if (on_host == nccl_ranks_on_.end()) return -1;
    std::set<int> ranks;
    for (const NcclRank* rank : on_host->second) {
        if (fits(*rank)) ranks.insert(rank->rank);
    }
    return ranks.size() == 1 ? *ranks.begin() : -1;
}

int RankPlaces::rank_of_pid(const std::string& host, int pid) const {
    return only_rank_on(host, [&](const NcclRank& rank) { return rank.pid == pid; });
}

int RankPlaces::rank_of_gpu(const std::string& host, std::string_view bus_id) const {
    return only_rank_on(host, [&](const NcclRank& rank) { return !bus_id.empty() && rank.bus_id.starts_with(bus_id); });
}

int RankPlaces::rank_of(const RasProcess& process) const {
    if (const auto known = rank_of_ras_process_.find(process); known != rank_of_ras_process_.end())
        return known->second;
    return only_rank_on(spelling_of(process.address),
                        [&](const NcclRank& rank) { return rank.pid == process.pid && rank.device == process.device; });
}

}  // namespace rollcall::job_logs
