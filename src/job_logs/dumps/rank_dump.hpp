#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

// What one of PyTorch's Flight Recorder dumps says, as plain data. A number is -1 where the dump does not record it.

namespace rollcall::job_logs {

struct DumpGroup {
    std::string name;         ///< the same in all of its members' dumps
    std::string description;  ///< `default_pg`, `tp`, or `undefined`
    std::vector<int> ranks;   ///< in the job, by their number in the group; empty if the dump does not list them
    // From `pg_status`, which outlasts the entries.
    std::int64_t last_enqueued = -1;
    std::int64_t last_started = -1;
    std::int64_t last_completed = -1;

    bool operator==(const DumpGroup&) const = default;
};

/// What a call does, apart from its group and its place in the order.
struct CallShape {
    std::string name;     ///< without the back end and the peers: `all_reduce`, `_all_gather_base`, `send`, `coalesced`
    std::string backend;  ///< `nccl` or `gloo`
    int peer = -1;        ///< of a send or receive, numbered within the group
    std::int64_t input_count = 0;   ///< elements, over all tensors
    std::int64_t output_count = 0;  ///< likewise
    std::string input_type;         ///< of the first tensor, as PyTorch names it: `BFloat16`
    std::string output_type;

    auto operator<=>(const CallShape&) const = default;
};

enum class CallState : std::uint8_t { scheduled, started, completed };

struct DumpEntry {
    std::uint32_t group = 0;  ///< an index into `RankDump::groups`
    std::uint32_t shape = 0;  ///< an index into `RankDump::shapes`
    std::int64_t record_id = -1;
    std::int64_t collective_seq_id = -1;
    std::int64_t p2p_seq_id = -1;
    std::int64_t op_id = -1;
    bool is_p2p = false;
    bool is_retired = false;
    CallState state = CallState::scheduled;
    std::int64_t timeout_ms = -1;
    std::int64_t created_ns = -1;
    std::int64_t started_ns = -1;    ///< when the watchdog saw that it had started
    std::int64_t completed_ns = -1;  ///< likewise

    bool operator==(const DumpEntry&) const = default;
};

struct RankDump {
    int rank = -1;  ///< from the file's name, since the dump does not hold it
    std::string file;
    std::vector<DumpGroup> groups;
    std::vector<CallShape> shapes;
    std::vector<DumpEntry> entries;  ///< oldest first; a full buffer has lost the earliest

    bool operator==(const RankDump&) const = default;
};

}  // namespace rollcall::job_logs
