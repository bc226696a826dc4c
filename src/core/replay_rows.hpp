#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/records.hpp"

// Functions that write and read the rows of `replay_test`.

namespace rollcall {

constexpr std::string_view replay_test = "replay";

/// The ranks' clocks agree only as well as a barrier allows, so a smaller difference in a call's time means nothing.
constexpr double call_resolution_us = 50;
/// Fewer steps do not show how much a time varies, so the groups are then not compared.
constexpr std::int64_t min_judged_steps = 5;

/// `ReplayRow::members` for these ranks, as `0-3,8,16-19`. It keeps their order, and is never cut.
std::string members_text(const std::vector<int>& ranks);
/// The ranks that `members_text` listed. Empty if the text is not such a list, or names a rank outside the job.
std::vector<int> members_in(std::string_view text, int job_ranks);

/// The rows with the same key are about one kind of call.
inline auto kind_of(const ReplayRow& row) { return std::tie(row.group, row.call, row.bytes, row.dtype, row.op); }

/// `allreduce of 128 KiB (bfloat16 sum) in tp`, or `the whole step`.
std::string name_kind(const ReplayRow& row);

/// The fact that says in how many parts the step ran. Its time grows with their number.
constexpr const char* replay_parts_key = "replay.parts";

constexpr const char* slow_group_key = "replay.slow_group";
/// A run has this fact for each group that was slower than its peers. `row` is that of its worst kind of call.
inline Fact slow_group_fact(const ReplayRow& row) {
    return {"", slow_group_key, name_kind(row) + " on ranks " + row.members};
}

/// The value of one of `replay_facts`. Empty if the run does not have it.
std::string replay_fact(const RunRecord& record, std::string_view key);
/// The type of the products that ran beside the step. Empty if there were none.
std::string load_of(const RunRecord& record);

/// The rows of all tables of measurements. It says how far a run got.
inline std::size_t count_measured_rows(const RunRecord& record) {
    return record.rows.size() + record.experiments.size() + record.burn_rows.size() + record.replay_rows.size() +
           record.tuning_rows.size();
}

/// One row of the whole run for each of `rows` that its periods repeat, in the order of their first appearance. Times
/// and shares are medians over the periods, `time_max_us` is the largest, and the counts are sums.
std::vector<ReplayRow> join_periods(const std::vector<ReplayRow>& rows);

}  // namespace rollcall
