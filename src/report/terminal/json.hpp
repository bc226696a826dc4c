#pragma once

#include "core/environment.hpp"
#include "core/records.hpp"

namespace rollcall {

/// What the JSON layout holds beyond a run's record.
struct JsonContext {
    std::vector<std::string> words;
    Environment environment;  ///< only what may be shared is written
    std::int64_t started_unix_s = 0;
};

/// A run in the layout of nccl-tests' `-J`. Until it has finished, it has no end time and nothing in it is okay.
std::string format_json(const RunRecord& record, const JsonContext& context);

}  // namespace rollcall
