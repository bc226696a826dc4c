#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "job_logs/culprits/waiting_job.hpp"

namespace rollcall::job_logs {

/// Where the calls of two ranks first differ, as indices into their histories.
struct Divergence {
    std::size_t first = 0;
    std::size_t second = 0;
    std::size_t agreed = 0;  ///< how many calls both have before it
};

std::optional<Divergence> find_divergence(const JobRank& first, const JobRank& second);

/// Decides which of two ranks has left the job's order of calls, where a majority cannot.
class CallSequences {
public:
    explicit CallSequences(const WaitingJob& job) : job_(job) {}

    /// Asks the other ranks, and then the earlier steps. Returns null if they do not tell.
    const JobRank* find_deviant(const JobRank& first, const JobRank& second);

    /// Whether a rank has made such a call, and no other rank has; nor has that rank at another time.
    bool is_unique(std::uint32_t signature);

private:
    const JobRank* ask_other_ranks(const JobRank& first, const JobRank& second) const;

    const WaitingJob& job_;
    std::unordered_map<std::uint32_t, bool> is_unique_;
    /// Each question reads every rank's calls, so their number is limited.
    int questions_left_ = 128;
};

}  // namespace rollcall::job_logs
