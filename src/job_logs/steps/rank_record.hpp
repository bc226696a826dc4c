#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/data_type.hpp"
#include "core/reduce_op.hpp"

// The calls of one rank, in the same terms for every source.

namespace rollcall::job_logs::steps {

enum class CallName : std::uint8_t {
    allreduce,
    allgather,
    reducescatter,
    broadcast,
    reduce,
    alltoall,
    gather,
    scatter,
    sendrecv,
    shift,  ///< every member sends to its neighbour on one side, if it has one
    send,
    receive,
};

struct RecordedCall {
    std::uint64_t count = 0;  ///< elements of the larger buffer; of an alltoall, those sent
    int group = 0;            ///< an index into the rank's groups
    int peer = 0;             ///< the root, or for a transfer the other member's number less the rank's own
    CallName name = CallName::allreduce;
    DataType type = DataType::float32;
    ReduceOp op = ReduceOp::none;
    bool is_uneven = false;  ///< of an alltoall
    bool varies = false;     ///< no size is that of most steps
    bool overlaps = false;

    bool is_transfer() const { return name == CallName::send || name == CallName::receive; }
    auto operator<=>(const RecordedCall&) const = default;
};

struct RecordedGroup {
    std::string description;
    std::vector<int> members;    ///< empty for the world
    int size = 0;                ///< 0 for a world of unknown size
    int own_member = 0;          ///< the rank's number in the group
    int communicator = -1;       ///< NCCL's log has this index in place of `members`
    std::vector<double> shares;  ///< of its uneven alltoalls, summed by receiver; empty if they are not recorded

    /// Adds what one alltoall sent to each member.
    void add_shares(const std::vector<double>& sent);
};

struct RankRecord {
    int rank = -1;
    int world_size = 0;  ///< at least this many
    std::vector<RecordedGroup> groups;
    std::vector<RecordedCall> calls;
    std::vector<std::size_t> step_marks;  ///< the indexes in `calls` between which the source saw a step
    bool begins_with_job = false;
    bool may_be_one_step = false;   ///< the user chose when to record
    std::set<std::string> remarks;  ///< sentences on what was left out or changed
};

/// A call as PyTorch's recorders name it.
struct TorchCall {
    std::string name;
    std::string type;
    std::int64_t input_count = 0;
    std::int64_t output_count = 0;
    int peer = -1;  ///< of a transfer, numbered within the group
};

/// Appends the call to the record, or else a remark on why it is left out. Returns whether it was appended.
bool add_torch_call(RankRecord& record, int group, const TorchCall& call);

/// A name from a user's file, made short and safe for one line.
std::string quoted_name(const std::string& name);

}  // namespace rollcall::job_logs::steps
