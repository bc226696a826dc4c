#pragma once

#include <nlohmann/json.hpp>

#include "nccl_log/nccl_summary.hpp"

namespace rollcall {

/// What `format_nccl_json` writes, for a caller that adds keys. Its text comes from the logs and need not be UTF-8.
nlohmann::ordered_json nccl_json(const NcclLogSummary& summary, const std::vector<Finding>* findings = nullptr);

}  // namespace rollcall
