#pragma once

#include "core/environment.hpp"
#include "core/records.hpp"

namespace rollcall {

/// The values in nccl-tests' JSON that are not in a run's record.
struct JsonContext {
    std::vector<std::string> argv;
    Environment environment;  ///< only what may be shared is written
    std::int64_t started_unix_s = 0;
};

/// A run in the layout of nccl-tests' `-J`. An unfinished run has no end time, and its `okay` values are false.
std::string format_json(const RunRecord& record, const JsonContext& context);

}  // namespace rollcall
