#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "job_logs/culprits/log_evidence.hpp"
#include "job_logs/dumps/rank_dump.hpp"

// Runs made-up training jobs until they hang, to count how often an analysis of their dumps names the right rank. It
// models only when a host makes a call and when a GPU starts and ends one, and shares no logic with the analysis.

namespace rollcall::simulation {

enum class HangFault : std::uint8_t {
    host_stops,      ///< it makes no more calls
    process_dies,    ///< host and GPU stop, and it leaves no dump
    gpu_fails,       ///< the GPU stops, and the host makes up to three more calls before it gets the error
    gpu_stalls,      ///< the GPU stops and the host goes on, in a job that records when calls start
    other_size,      ///< in one collective
    other_type,      ///< in one collective
    other_call,      ///< in place of one collective
    skipped_call,    ///< it leaves out one collective and goes on
    two_faults,      ///< two ranks stop or die in one step
    network_stalls,  ///< a call never ends although all of its members have started it; no rank is at fault
    none,
};

constexpr std::pair<HangFault, std::string_view> hang_faults[] = {
    {HangFault::host_stops, "host_stops"},
    {HangFault::process_dies, "process_dies"},
    {HangFault::gpu_fails, "gpu_fails"},
    {HangFault::gpu_stalls, "gpu_stalls"},
    {HangFault::other_size, "other_size"},
    {HangFault::other_type, "other_type"},
    {HangFault::other_call, "other_call"},
    {HangFault::skipped_call, "skipped_call"},
    {HangFault::two_faults, "two_faults"},
    {HangFault::network_stalls, "network_stalls"},
    {HangFault::none, "none"},
};

struct HangTrials {
    int trials = 0;
    int culprits = 0;  ///< a second faulty rank is not counted if it was already waiting for the first
    int named = 0;
    int with_innocent = 0;                    ///< trials in which a rank without a fault was named
    std::vector<std::uint64_t> failed_seeds;  ///< each repeats its trial, as the `seed` of a single one

    HangTrials& operator+=(const HangTrials& more);
};

enum class JobFiles : std::uint8_t { dumps, dumps_and_output };

/// Returns the ranks that it blames.
using DumpAnalysis =
    std::function<std::vector<int>(const std::vector<job_logs::RankDump>&, const job_logs::LogEvidence&)>;

HangTrials run_hang_trials(HangFault fault, JobFiles files, int trials, std::uint64_t seed,
                           const DumpAnalysis& analyse);

}  // namespace rollcall::simulation
