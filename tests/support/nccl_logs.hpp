#pragma once

#include <sstream>
#include <string>

#include "nccl_log/nccl_log.hpp"

namespace rollcall::testing {

inline NcclLog nccl_log_of(const std::string& text) {
    std::istringstream bytes(text);
    NcclLog log;
    log.read(bytes);
    return log;
}

inline NcclLogSummary summary_of(const std::string& text) { return nccl_log_of(text).summary(); }

}  // namespace rollcall::testing
