#pragma once

#include <optional>

#include "collectives/layout.hpp"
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
};

/// What the job has to run on.
struct Platform {
    int ranks = 1;
    bool uses_nccl = false;
    std::string lacks_fp8;  ///< who cannot run the fp8 types, and why; empty when all can
};

struct Arithmetic {
    DataType type;
    ReduceOp op;
};

/// A line of the table.
struct Point {
    Arithmetic arithmetic;
    int root;
    std::uint64_t bytes;  ///< as asked: a call may round it down
};

/// A sweep runs each arithmetic, at each root, at each size, in each placement.
struct Plan {
    const Collective* collective = nullptr;
    int ranks = 1;
    std::vector<Arithmetic> arithmetics;
    std::vector<int> roots;
    SizeRange range;
    std::vector<bool> in_place;

    std::vector<std::string> notes;
    std::vector<Finding> findings;

    Call call(const Point& point, bool is_in_place) const;

    /// What every call at that size, or a smaller one, fits in.
    BufferBytes buffers_for(std::uint64_t bytes) const;
};

/// Throws UsageError for what these ranks could never run. A type or op that the platform lacks is skipped with a
/// note; if that leaves nothing, the plan has an ERROR.
Plan plan_sweep(const SweepOptions& options, const Collective& collective, const Platform& platform);

}  // namespace rollcall
