#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/burn_work.hpp"
#include "core/fact_keys.hpp"
#include "core/records.hpp"

// The result of comparing new runs with a baseline. These two sets of runs are called the sides.

namespace rollcall {

/// What runs must share to be compared.
struct Setup {
    std::string test;
    std::string backend;
    std::int32_t ranks = 0;
    std::string model;  ///< empty when it was not recorded
    std::string split;
    std::string arrangement;  ///< `2 hosts, variant ring`; empty unless a side has others of this set-up
    std::string workload;     ///< the digest of a replay's calls
    std::string load;         ///< the type of the products that ran beside a replay; empty for none
    int parts = 1;            ///< in which a replay's step ran

    auto operator<=>(const Setup&) const = default;
};

/// What rows must share to be compared. Cases with the same type, op, root and group form one sweep, and so do
/// the cases of `burn_test` with the same `work_kind` and `of_slowest_gpu`, and all kinds of call of a replay.
struct CaseKey {
    std::optional<WorkKind> work_kind;  ///< only for `burn_test`
    bool of_slowest_gpu = false;        ///< otherwise `burn_test`'s figure is that of its median GPU
    std::string dtype;                  ///< for `burn_test`, `BurnRow::work`
    std::string op;
    std::int32_t root = -1;
    std::int32_t group = -1;  ///< -1 unless the job is split
    std::uint64_t bytes = 0;
    bool in_place = false;
    bool staged = false;
    std::string shape;  ///< of `burn_test`'s products
    std::string model;  ///< empty unless `burn_test` ran on several models of GPU
    std::string call;   ///< only for `replay_test`, as are the next
    std::string group_name;

    bool is_replayed() const { return !call.empty(); }
    bool is_replayed_call() const { return is_replayed() && call != ReplayRow::whole_step; }
    /// Whether it is one of a sweep of sizes. The other cases are listed by name.
    bool is_swept_size() const { return !work_kind && !is_replayed(); }

    auto operator<=>(const CaseKey&) const = default;
};

/// A rate of `burn_test` is compared as the time for one TFLOP or one GB. This converts either into the other.
inline double invert_rate(double rate_or_time_us) { return 1e6 / rate_or_time_us; }

/// The change in rate that a change in time gives.
inline double rate_change_percent(double time_percent) { return 100 * (100 / (100 + time_percent) - 1); }

enum class CaseOutcome {
    same,     ///< within the tolerance, or a small rise at isolated sizes
    unclear,  ///< slower by more than the tolerance, but by no more than the noise explains
    slower,
    faster,
    missing,  ///< only the baseline has it
    added,    ///< only the new runs have it
};

struct ComparedCase {
    CaseKey which;
    CaseOutcome outcome = CaseOutcome::same;
    double base_us = 0;  ///< 0 where that side lacks the case
    double new_us = 0;
    double limit_percent = 0;             ///< a greater rise in time is SLOW; infinite when none would be
    std::optional<double> noise_percent;  ///< one run's standard deviation; empty when nothing was repeated
    AlgorithmChoice base_choice;
    AlgorithmChoice new_choice;

    bool has_both() const { return base_us > 0 && new_us > 0; }
    double change_percent() const { return 100 * (new_us / base_us - 1); }
};

/// Something other than speed that differs between the sides.
struct Change {
    /// The likeliest causes first.
    enum class Kind { transport, version, setting, method, hosts, algorithm, tag };

    Kind kind = Kind::setting;
    std::string key;   ///< `transport.gdr`
    std::string name;  ///< `GPUDirect RDMA`
    std::string before;
    std::string after;
};

struct ComparedSetup {
    Setup setup;
    std::vector<std::string> base_runs;
    std::vector<std::string> new_runs;
    std::vector<ComparedCase> cases;  ///< in order; empty unless both sides have runs
    std::vector<Change> changes;
    std::string slower_since;  ///< the id of the first slow run; empty unless a case is slower
    int runs_needed = 0;       ///< on each side, for a clear result; 0 if no case is unclear
};

struct Comparison {
    std::vector<ComparedSetup> setups;
    std::vector<Finding> findings;
    std::vector<std::string> notes;
};

/// `allreduce on 16 ranks (nccl, NVIDIA H100)`.
std::string describe(const Setup& setup);

/// `float sum, root 0, group 2`, or `memory phase, copies`.
std::string describe_sweep(const CaseKey& which);

/// `64 KiB (float sum, root 0, in place)`, a kind of call, or `bf16 products of 64x64x256 (compute phase)`.
std::string describe(const CaseKey& which);

/// For a case of `replay_test`: `allreduce in tp (bfloat16 sum)`, or `step`.
std::string describe_call(const CaseKey& which);

/// For a case that is not a swept size: `64x64x256`, `32 MiB`, or an empty string for the patterns and the step.
std::string describe_work_size(const CaseKey& which);

/// `1 MiB and 2 MiB`, or `9 sizes from 1 MiB to 1 GiB`.
std::string list_sizes(const std::set<std::uint64_t>& sizes);

bool share_a_sweep(const CaseKey& one, const CaseKey& other);

/// Uses four significant digits and no exponent.
std::string format_time_us(double time_us);

}  // namespace rollcall
