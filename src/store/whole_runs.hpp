#pragma once

#include <filesystem>

#include "core/records.hpp"
#include "store/results_reader.hpp"

// A run that a results file holds condensed is kept whole in a results file of its own, `FILE.runs/RUN_ID.h5`.

namespace rollcall::store {

/// Returns the new file's path, relative to the folder of `file`, which must not be a link. Throws Failure.
std::filesystem::path store_whole_run(const std::filesystem::path& file, const RunRecord& record);

/// The whole run, if `record` from `file` is condensed. If that was deleted or is damaged, `record` gets a note that
/// says so.
RunRecord with_whole_run(const std::filesystem::path& file, RunRecord record, Timings timings);

}  // namespace rollcall::store
