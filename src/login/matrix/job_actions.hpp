#pragma once

#include <filesystem>

#include "login/matrix/launch_loop.hpp"

// The actions of a matrix or a check on real hosts.

namespace rollcall::matrix {

/// From now on, a signal that arrives between two jobs also leads to a verdict. Call it after any wait in Slurm's
/// queue, which a signal must still end.
void catch_stop_signals();

/// Does not throw, so that the results are still stored when the terminal has closed.
void print_line(const std::string& line);

struct JobPlaces {
    std::filesystem::path logs;                         ///< the folder for each job's output
    std::optional<std::filesystem::path> pending_runs;  ///< as `TestJob::pending_run_base`
};

/// All but `survey` and `fetch_abandoned`. `settings` must last as long as the actions.
MatrixActions job_actions(const LaunchSettings& settings, const JobPlaces& places);

}  // namespace rollcall::matrix
