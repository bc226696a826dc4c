#pragma once

#include <any>
#include <filesystem>

#include "judge/transport.hpp"
#include "measure/rows.hpp"
#include "ranks/assignment.hpp"
#include "ranks/backend_choice.hpp"
#include "ranks/launcher.hpp"
#include "ranks/split.hpp"
#include "runner/baseline.hpp"

namespace rollcall {

struct TestOptions {
    SweepOptions sweep;
    MeasureOptions measure;
    std::optional<std::filesystem::path> matrix_file;
    bool prints_traffic = false;

    BackendKind backend = BackendKind::automatic;
    std::optional<int> gpus_per_thread;
    int first_gpu = -1;
    AssignmentOptions assignment;
    SplitRule split;
    int group_hosts = 0;                    ///< 0 unless the hosts run side by side in groups of this many
    std::optional<double> group_tolerance;  ///< a fraction
    LaunchOptions launch;
    bool binds = true;
    double timeout_s = 120;        ///< 0 for none
    double start_timeout_s = 600;  ///< 0 for none
    std::optional<int> expect_ranks;
    double min_busbw = 0;
    double max_latency_us = 0;
    double min_average_busbw = -1;
    BaselineOptions baseline;
    RequiredTransport required_transport;

    std::optional<std::filesystem::path> results = "results.h5";
    bool results_were_named = false;
    std::optional<std::filesystem::path> csv;
    std::optional<std::filesystem::path> json;
    std::map<std::string, std::string> tags;
    std::vector<std::string> notes;

    std::any own;                  ///< a diagnostic's options, of a type that only it knows
    Environment own_call_options;  ///< the diagnostic's options on which all processes must agree, by flag

    template <class Own>
    Own& own_as() {
        return std::any_cast<Own&>(own);
    }
};

/// Call it once every flag is read. It fills in the derived options, and throws UsageError if flags conflict.
void validate(TestOptions& options);

/// Throws UsageError for flags that do not apply to the mpi back end.
void reject_gpu_only_flags(const TestOptions& options);

/// The options on which all processes must agree, by flag or variable. They are normalized: `-e 1K` equals `-e 1024`.
Environment call_options(const TestOptions& options);

/// The flags that run only that point and placement again, on the same data.
std::vector<std::string> repeat_flags(const TestOptions& options, BackendKind backend, const Point& point,
                                      bool in_place, int ranks);

}  // namespace rollcall
