#pragma once

#include <memory>
#include <optional>

#include "collectives/layout.hpp"
#include "collectives/traffic.hpp"
#include "core/records.hpp"
#include "measure/sizes.hpp"

namespace rollcall {

/// Whether calls are out of place, in place, or both.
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

/// What the job runs on.
struct Platform {
    int ranks = 1;
    bool uses_nccl = false;
    std::string lacks_fp8;      ///< which rank cannot run the fp8 types, and why; empty if all can
    std::vector<Group> groups;  ///< may be empty unless the job is split
};

struct TypeAndOp {
    DataType type;
    ReduceOp op;
};

/// The parameters of one line of the results table. Measuring a point gives one Row for each placement.
struct Point {
    TypeAndOp type_and_op;
    int root;
    std::uint64_t bytes;  ///< as the user asked; a call may round it down
    std::int64_t cycle = 0;
};

/// What a sweep runs. Its loops are, from the outermost: type and op, root, cycle, size, placement.
struct Plan {
    const Collective* collective = nullptr;
    std::vector<int> group_sizes;  ///< the distinct sizes, starting with the first group's
    std::vector<TypeAndOp> types_and_ops;
    std::vector<int> roots;
    SizeRange range;
    std::vector<bool> in_place;
    Method method;
    std::shared_ptr<const Traffic> traffic;
    bool times_staging = true;    ///< whether an in-place time includes the copy that some collectives need
    bool lowers_maximum = false;  ///< drop sizes that do not fit on an idle device, even if -e asks for them

    std::vector<std::string> notes;
    std::vector<Finding> findings;

    /// The call of a group of `ranks` ranks. Without `ranks`, it is the call of the first group.
    Call call(const Point& point, bool is_in_place, int ranks) const;
    Call call(const Point& point, bool is_in_place) const { return call(point, is_in_place, group_sizes.front()); }

    /// Whether the calls of a row are in place. A row that must leave the staging copy out of its time makes
    /// out-of-place calls.
    bool calls_in_place(bool row_is_in_place) const {
        return row_is_in_place && (times_staging || !collective->stages_in_place);
    }

    /// The buffer sizes that are enough for every call of at most `bytes`.
    BufferBytes buffers_for(std::uint64_t bytes) const;
};

/// Throws UsageError for options that these ranks can never run. A type or op that the platform lacks is skipped with a
/// note. If all are skipped, the plan has an ERROR finding.
Plan plan_sweep(const SweepOptions& options, const Collective& collective, const Platform& platform);

}  // namespace rollcall
