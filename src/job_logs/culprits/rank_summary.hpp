#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job_logs/dumps/rank_dump.hpp"

// What the analysis keeps of one dump.

namespace rollcall::job_logs {

/// Shared by the summaries of all its members.
struct ProcessGroup {
    std::string name;
    std::string description;
    std::vector<int> members;  ///< empty if the dump does not list them
};

/// How far a rank has come in one group. A number is -1 where the dump does not tell.
struct GroupProgress {
    const ProcessGroup* group = nullptr;
    std::int64_t enqueued = -1;  ///< the last collective, by the entries
    std::int64_t first_open = -1;
    std::int64_t finished_by_all = -1;  ///< the last finished collective that cannot end without every member
    // From `pg_status`, which counts sends and receives or collectives, whichever came last.
    std::int64_t status_enqueued = -1;
    std::int64_t status_completed = -1;
    bool has_transfers = false;
    bool records_starts = false;
};

enum class CallKind : std::uint8_t {
    needs_all,   ///< a collective that no member can finish before all have started it
    collective,  ///< any other, such as a broadcast, whose root may finish early
    send,
    receive,
};

/// An unfinished call. The sends and receives of one batch follow each other, and have one number.
struct OpenCall {
    std::int64_t number = -1;
    std::uint32_t record = 0;
    std::uint32_t signature =
        0;          ///< a hash of the group's description and size, and of all that must be equal in its members' calls
    int peer = -1;  ///< within the group
    std::uint16_t group = 0;  ///< an index into `RankSummary::groups`
    std::int16_t shape = -1;  ///< an index into `RankSummary::shapes`, which only has the first few
    CallKind kind = CallKind::needs_all;
    bool is_started = false;
    bool is_overtaken = false;  ///< a later call has finished, so this one overlaps with the work after it

    bool is_transfer() const { return kind == CallKind::send || kind == CallKind::receive; }
};

/// A call, finished or not. Ranks that run the same program have equal calls with equal records.
struct RecordedCall {
    std::uint32_t record = 0;
    std::uint32_t signature = 0;
    std::uint16_t number = 0;  ///< the low bits, which are unique within the calls that are kept
    std::uint16_t group = 0;   ///< `no_group` for a send or a receive

    static constexpr std::uint16_t no_group = 0xffff;

    bool is_like(const RecordedCall& other) const { return signature == other.signature && number == other.number; }
};

struct RankSummary {
    int rank = -1;
    std::string file;
    std::vector<GroupProgress> groups;
    std::vector<OpenCall> open;  ///< the oldest ones
    std::vector<CallShape> shapes;
    std::vector<RecordedCall> history;  ///< the latest ones
    std::int64_t last_created_ns = -1;
    std::int64_t timeout_ms = -1;  ///< the longest
    bool is_gloo_only = false;
    bool has_finished_entries = false;  ///< PyTorch can leave them out
    /// A call had finished so shortly before the dump that the watchdog had not yet seen it.
    bool has_just_finished = false;
};

/// `GroupProgress::group` is left for the caller to set. The groups are in the order of `dump.groups`.
RankSummary summarise_dump(const RankDump& dump);

/// Whether the members of a group may give this collective different sizes. It takes the names in dumps and messages.
bool sizes_may_differ(const std::string& call);

}  // namespace rollcall::job_logs
