#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/traffic.hpp"
#include "core/data_type.hpp"
#include "core/reduce_op.hpp"
#include "layout/parallel_layout.hpp"

// A training job's repeating step, as a workload file describes it. The step is one list for the whole job, so that
// every rank makes its calls in an order that the other ranks agree with. `line` is 0 unless it was read from a file.

namespace rollcall::workload {

/// Groups that no dimension describes. They tie the workload to one number of ranks.
struct ListedGroups {
    int line = 0;
    std::string name;
    std::vector<std::vector<int>> members;  ///< each ascending; no rank is in two of them, and a rank may be in none
};

/// The ranks at some positions of one dimension. A negative position counts from the end, so -1 is the last.
struct Positions {
    std::string dimension;
    std::vector<int> positions;

    bool operator==(const Positions&) const = default;
};

/// The ranks that meet every condition. With no condition, that is all of them.
struct Selection {
    std::vector<Positions> positions;
    std::vector<int> ranks;

    bool operator==(const Selection&) const = default;
};

/// Who sends to whom in a `send`, which stands for the receives too. Members are numbered within their group, and
/// a negative number counts from its end.
struct Route {
    enum class Kind { next, previous, member };

    Kind to = Kind::next;     ///< the last member has no next one, and the first no previous one
    int to_member = 0;        ///< for Kind::member, which needs `from`
    std::optional<int> from;  ///< without it, every member sends that has a receiver

    bool operator==(const Route&) const = default;
};

struct WorkloadCall {
    static constexpr const char* send = "send";

    std::string call;         ///< the name of a collective, or `send`
    std::string group;        ///< `world`, a dimension, a combined group or listed groups
    std::uint64_t count = 0;  ///< the elements of one rank's larger buffer, which stays the same when the group grows
    DataType type = DataType::float32;
    ReduceOp op = ReduceOp::none;  ///< without it, a reduction sums
    int root = -1;                 ///< without it, the root is member 0
    Route route;                   ///< of a send
    std::vector<double> weights;   ///< of an alltoallv: each receiver's share of `count`, repeated for a larger group
    TrafficMatrix counts;          ///< of an alltoallv, in place of `count` and `weights`: elements, not bytes
    bool is_reversed = false;      ///< of an alltoallv: senders and receivers change places
    Selection only;                ///< it must hold all of a group's members or none
    bool overlaps = false;         ///< later calls of other groups start without waiting for it

    bool operator==(const WorkloadCall&) const = default;
};

/// One call, or a block of entries.
struct StepEntry {
    int line = 0;
    int repeat = 1;
    WorkloadCall call;  ///< unused in a block
    std::vector<StepEntry> block;
};

struct Workload {
    std::string file;  ///< for messages
    std::string name;
    std::vector<std::string> comments;  ///< paragraphs to write at the top of the file; reading leaves it empty
    std::vector<std::string> notes;     ///< printed with the results, such as what the workload does not test
    ParallelLayout layout;              ///< may have no dimensions if `ranks` is given
    int ranks = 0;                      ///< 0 if the layout decides
    int layout_line = 0;                ///< of the layout, or else of `ranks`
    std::vector<ListedGroups> listed_groups;
    std::vector<StepEntry> step;
};

}  // namespace rollcall::workload
