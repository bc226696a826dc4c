#pragma once

#include <map>

#include "job_logs/steps/rank_step.hpp"

// NCCL's log gives a rank's number only within each communicator, so the job's ranks are known only from all the files.

namespace rollcall::job_logs::steps {

struct LoggedCommunicator {
    std::string id;           ///< the same on all its members, but several splits may share it; empty if not logged
    std::string numbered_id;  ///< tells those splits apart, if no rank was left out of any split
    int member = 0;
    int size = 0;
};

/// One GPU of one process.
struct LoggedRank {
    std::string host;
    int device = 0;
    int pid = 0;
    std::vector<LoggedCommunicator> communicators;
    RankStep step;
};

/// The ranks of one file.
class NcclCallReader {
public:
    void take(std::string_view line);
    std::vector<LoggedRank> finish();
    /// Calls on communicators whose creation the file does not show.
    std::uint64_t unknown_calls() const { return unknown_calls_; }

private:
    struct Device {
        std::vector<LoggedCommunicator> communicators;
        RankRecord record;
        std::vector<RecordedCall> transfers;  ///< the latest sends and receives, which may be one alltoall
        std::set<std::pair<CallName, int>> transfer_peers;
        std::string transfers_op_count;

        void add(const RecordedCall& call, std::string_view op_count);
        void end_transfers();
    };
    struct Handle {
        int device = 0;
        int communicator = 0;
        bool is_complete = false;
        int splits = 0;
    };
    struct Process {
        std::map<int, Device> devices;
        std::map<std::string, Handle, std::less<>> handles;
    };

    Process& process_of(std::string_view host, int pid, bool may_be_torn);
    static void take_communicator(Process& process, std::string_view text);
    void take_call(Process& process, std::string_view text);

    std::map<std::pair<int, std::string>, Process> processes_;
    std::uint64_t unknown_calls_ = 0;
};

struct NumberedRanks {
    int world_size = 0;
    std::map<int, RankStep> steps;  ///< their groups list their members
    std::set<std::string> remarks;
};

/// Of several jobs, it takes the one with the most calls. Throws UsageError if no rank's groups can be worked out.
NumberedRanks number_logged_ranks(std::vector<LoggedRank> ranks);

}  // namespace rollcall::job_logs::steps
