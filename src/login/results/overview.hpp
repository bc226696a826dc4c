#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "login/results/known_runs.hpp"
#include "login/results/selection.hpp"

namespace rollcall {

/// How much of a check's stages is read.
enum class Stages { condensed, latest_check_whole };

/// The selected runs of a results file, and the runs of each selected matrix or check, for readers that sum up all of
/// them. It reads a year of checks quickly, because it leaves out what their stages measured for each rank.
class Overview {
public:
    /// Throws UsageError on a bad file, and when no run is selected.
    Overview(const std::filesystem::path& file, const Selection& selection);

    /// Passes each run to `take`, in the order that they were stored, and without times by rank or telemetry.
    void read(Stages stages, const std::function<void(RunRecord)>& take);

    /// One of the runs that `read` has passed on. It is condensed only if its own file was deleted.
    RunRecord whole(const std::string& run_id);

private:
    KnownRuns runs_;
    std::vector<std::size_t> selected_;  ///< in ascending order
    std::unordered_map<std::string, std::size_t> number_of_;
};

}  // namespace rollcall
