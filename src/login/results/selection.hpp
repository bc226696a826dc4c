#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "login/results/known_runs.hpp"

namespace rollcall {

/// Which of a file's runs are meant. A run must pass each kind of filter that is given.
struct Selection {
    std::vector<std::string> runs;  ///< any of these; `last` is the last that passes the other filters
    std::set<std::string> tests;    ///< any of these
    std::map<std::string, std::set<std::string>> tags;  ///< for each key, any of its values
    std::string since;                                  ///< a prefix of `Run::started`, in UTC
    std::string until;                                  ///< such a prefix too; that day or time is included
};

/// `$ROLLCALL_RESULTS`, or `results.h5` if that is not set.
std::string default_results_file();

/// Checks a UTC date or time, such as `2026-01`, and returns it as a prefix of `Run::started`. Throws UsageError.
std::string parse_time_prefix(std::string text);

/// The file that `FILE`, `FILE:RUN` or `RUN` means. A run is added to `selection`.
std::string file_of_operand(const std::string& operand, Selection& selection);

/// The indices of the selected runs, in order. Throws UsageError when there are none.
std::vector<std::size_t> numbers_selected(KnownRuns& reader, const Selection& selection);

/// Passes the selected runs to `take`, in the order that they were stored. Throws UsageError when there are none.
void read_selected(const std::filesystem::path& file, const Selection& selection, Timings timings,
                   const std::function<void(RunRecord)>& take);

}  // namespace rollcall
