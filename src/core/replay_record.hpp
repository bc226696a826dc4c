#pragma once

#include <cstdint>
#include <string>

// The record of `replay_test`. As in records.hpp, the names in `fields` are stored.

namespace rollcall {

/// What was measured for a workload's whole step, or for one kind of call in it. A kind is the calls that have the same
/// group, collective, size, type and op.
struct ReplayRow {
    static constexpr bool encodes_by_column = true;

    static constexpr const char* whole_step = "step";  ///< a value of `call`

    std::int32_t period = 0;  ///< from 0; a run with `--duration` has several
    std::string call;
    std::string group;        ///< its name in the workload, as `tp`; empty for the whole step
    std::string members;      ///< the ranks of one group of that name, as `0-7`; empty in the row for all of them
    std::int32_t ranks = 0;   ///< of one group, or for the whole step of the job
    std::uint64_t bytes = 0;  ///< of one call's larger buffer; 0 for the whole step
    std::string dtype;
    std::string op;
    std::int64_t calls_per_step = 0;
    std::int64_t steps = 0;    ///< how many were timed
    double time_us = 0;        ///< of one call, or of one step: the median over the steps
    double time_low_us = 0;    ///< the lower quartile
    double time_high_us = 0;   ///< the upper quartile
    double time_max_us = 0;    ///< in the slowest step
    double share_percent = 0;  ///< of the step's time; the shares of calls that overlap add up to more than 100
    double busbw = 0;          ///< GB/s; 0 for the whole step
    std::int64_t wrong = 0;    ///< elements

    bool is_whole_step() const { return call == whole_step; }

    static void fields(auto& self, auto&& visit) {
        visit("period", self.period);
        visit("call", self.call);
        visit("group", self.group);
        visit("members", self.members);
        visit("ranks", self.ranks);
        visit("bytes", self.bytes);
        visit("dtype", self.dtype);
        visit("op", self.op);
        visit("calls_per_step", self.calls_per_step);
        visit("steps", self.steps);
        visit("time_us", self.time_us);
        visit("time_low_us", self.time_low_us);
        visit("time_high_us", self.time_high_us);
        visit("time_max_us", self.time_max_us);
        visit("share_percent", self.share_percent);
        visit("busbw", self.busbw);
        visit("wrong", self.wrong);
    }
    bool operator==(const ReplayRow&) const = default;
};

/// The keys of the facts that say which workload a run replayed.
namespace replay_facts {
constexpr const char* prefix = "replay.";
constexpr const char* workload = "replay.workload";  ///< its name
constexpr const char* digest = "replay.digest";      ///< equal in runs that made the same calls in the same groups
constexpr const char* layout = "replay.layout";      ///< with `auto` replaced by its size
constexpr const char* load = "replay.load";          ///< `none`, or the type of the products that ran meanwhile
}  // namespace replay_facts

}  // namespace rollcall
