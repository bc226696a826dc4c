#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "job_logs/culprits/rank_summary.hpp"

namespace rollcall::job_logs {

/// The latest dump of each rank, summarised.
class DumpSummaries {
public:
    /// Several threads may call it at once.
    void add(const RankDump& dump);

    struct Attempt {
        std::vector<const RankSummary*> summaries;  ///< in order of ranks
        std::vector<int> of_other_attempts;         ///< ranks whose dump is left out
    };
    /// A restarted job overwrites its dumps, but not that of a rank that died. Returns those of most ranks' attempt.
    Attempt main_attempt() const;

private:
    struct GroupOrder {
        bool operator()(const ProcessGroup& a, const ProcessGroup& b) const;
    };

    std::mutex mutex_;
    std::set<ProcessGroup, GroupOrder> groups_;
    std::map<int, RankSummary> summaries_;
};

}  // namespace rollcall::job_logs
