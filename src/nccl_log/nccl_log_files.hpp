#pragma once

#include "nccl_log/nccl_log.hpp"

namespace rollcall {

/// Reads one job's logs from files and folders, and warns about files that hold no line of NCCL's. Throws UsageError
/// when no file holds one.
NcclLogSummary read_nccl_logs(const std::vector<std::string>& paths);

}  // namespace rollcall
