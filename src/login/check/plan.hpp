#pragma once

#include <span>
#include <string>
#include <vector>

#include "login/matrix/cases.hpp"

// Fits the stages of a check into its time limit. Nothing here contacts a host or reads a clock.

namespace rollcall::check {

constexpr double default_time_limit_s = 600;

// Indexes into `CheckPlan::stages`, which are also the numbers of the matrix's cases. The collectives follow.
constexpr std::size_t preflight_stage = MatrixLink::preflight;
constexpr std::size_t burn_stage = 1;
constexpr std::size_t fabric_stage = 2;

struct Stage {
    std::string test;
    double expected_s = 0;     ///< on healthy hosts, for all kinds of host together
    bool is_left_out = false;  ///< it runs only if the stages before it take less time than expected
};

struct CheckPlan {
    double time_limit_s = 0;
    double stop_s = 0;     ///< from the start, when a stage that still runs is asked to end
    double end_s = 0;      ///< when the wait for its results ends, which leaves time to store the check
    double burn_s = 0;     ///< the length of the load
    double timeout_s = 0;  ///< the tests' --timeout
    std::vector<Stage> stages;
    std::string topology;  ///< the file for the fabric search; empty for none

    std::vector<std::string> tests() const;
    std::vector<std::string> left_out() const;
};

/// `hosts_of_each_kind` has the sizes of the groups that are tested one after the other.
CheckPlan plan_check(double time_limit_s, std::span<const std::size_t> hosts_of_each_kind);

/// The stage as a case, when it starts `elapsed_s` into the check. A load that starts late is shortened.
matrix::Case case_of_stage(const CheckPlan& plan, std::size_t stage, bool uses_gpus, double elapsed_s);

/// All the stages, as they would run on GPUs and on time.
matrix::Matrix matrix_of(const CheckPlan& plan);

/// `45 s`, `10 min` or `2 min 30 s`.
std::string time_text(double seconds);

}  // namespace rollcall::check
