#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "job_logs/messages/job_messages.hpp"
#include "nccl_log/nccl_log.hpp"

namespace rollcall::job_logs {

/// Which rank ran on which host and GPU, as far as the files say so and agree.
class RankPlaces {
public:
    /// The dumps show that the job has at least `least_ranks` ranks. `nccl` must outlive this.
    RankPlaces(const JobMessages& messages, const NcclLogSummary& nccl, int least_ranks);

    /// The size of the job, or -1.
    int ranks() const { return ranks_; }
    const std::map<int, std::string>& hosts() const { return hosts_; }
    /// Empty if it is not known.
    std::string host_of(int rank) const;

    /// One spelling for a host's short name, full name and address.
    std::string spelling_of(const std::string& host) const;
    bool has_host(const std::string& host) const { return job_hosts_.contains(host); }
    bool knows_any_host() const { return !job_hosts_.empty(); }
    /// The one host of the job that the file or its folder is named after, or else an empty string.
    std::string host_in_path(const std::string& path) const;

    // These return -1 unless exactly one rank fits.
    int rank_of_pid(const std::string& host, int pid) const;
    int rank_of_gpu(const std::string& host, std::string_view bus_id) const;
    int rank_of(const RasProcess& process) const;

private:
    using Claims = std::set<std::pair<int, std::string>>;

    void add_hosts(const Claims& claims);
    void learn_spelling(const std::string& host);
    int only_rank_on(const std::string& host, const auto& fits) const;

    const NcclLogSummary& nccl_;
    int ranks_ = -1;
    std::map<std::string, std::string> spelling_by_short_name_;
    std::map<std::string, std::vector<const NcclRank*>> nccl_ranks_on_;
    std::map<RasProcess, int> rank_of_ras_process_;
    std::map<int, std::string> hosts_;
    std::set<int> disputed_;
    std::set<std::string> job_hosts_;
};

}  // namespace rollcall::job_logs
