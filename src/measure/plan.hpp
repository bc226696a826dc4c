#pragma once

#include <memory>
#include <optional>

#include "collectives/layout.hpp"
#include "collectives/traffic.hpp"
#include "core/records.hpp"
#include "measure/sizes.hpp"

namespace rollcall {

enum class Placement { out, in, both };

struct SweepOptions {
    static constexpr int every_root = -1;

    SizeOptions sizes;
    std::optional<DataType> type = DataType::float32;  ///< none for all
    std::optional<ReduceOp> op = ReduceOp::sum;        ///< none for all
    int root = 0;
    Placement placement = Placement::both;
    Method method;
    Traffic traffic;
    bool like_nccl_tests = false;
};

/// What the job has to run on.
struct Platform {
    int ranks = 1;
    bool uses_nccl = false;
    std::string lacks_fp8;      ///< who cannot run the fp8 types, and why; empty when all can
    std::vector<Group> groups;  ///< may be empty unless the job is split
};

struct TypeAndOp {
    DataType type;
    ReduceOp op;
};

/// A line of the table.
struct Point {
    TypeAndOp type_and_op;
    int root;
    std::uint64_t bytes;  ///< as asked: a call may round it down
    std::int64_t cycle = 0;
};

/// A sweep runs each arithmetic, at each root, in each cycle, at each size, in each placement.
struct Plan {
    const Collective* collective = nullptr;
    std::vector<int> group_sizes;  ///< each once, the first group's first
    std::vector<TypeAndOp> types_and_ops;
    std::vector<int> roots;
    SizeRange range;
    std::vector<bool> in_place;
    Method method;
    std::shared_ptr<const Traffic> traffic;
    bool times_staging = true;    ///< whether an in-place time includes the copy that some collectives need
    bool lowers_maximum = false;  ///< to what the memory could hold if it were idle, even though it was asked for

    std::vector<std::string> notes;
    std::vector<Finding> findings;

    /// For a group of `ranks`, or else for the first group.
    Call call(const Point& point, bool is_in_place, int ranks) const;
    Call call(const Point& point, bool is_in_place) const { return call(point, is_in_place, group_sizes.front()); }

    /// Whether the calls of a row are in place. Where its time leaves the copy out, they are those of out of place.
    bool calls_in_place(bool row_is_in_place) const {
        return row_is_in_place && (times_staging || !collective->stages_in_place);
    }

    /// What every call at that size, or a smaller one, fits in.
    BufferBytes buffers_for(std::uint64_t bytes) const;
};

/// Throws UsageError for what these ranks could never run. A type or op that the platform lacks is skipped with a
/// note; if that leaves nothing, the plan has an ERROR.
Plan plan_sweep(const SweepOptions& options, const Collective& collective, const Platform& platform);

}  // namespace rollcall
