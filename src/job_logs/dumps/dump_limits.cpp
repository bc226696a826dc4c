#include "job_logs/dumps/dump_limits.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace rollcall::job_logs {

void refuse_past_limit(std::size_t limit, const char* unit) {
    throw BadDump(fmt::format("has more than {} {}, which is the limit for a Flight Recorder dump.", limit, unit));
}

void refuse_cut_off(std::size_t bytes) {
    throw BadDump(fmt::format(
        "is cut off after {}, so its newest calls are lost. The process was probably killed while it wrote the dump. "
        "If this file is a copy, copy it again.",
        count_of(bytes, "byte")));
}

}  // namespace rollcall::job_logs
