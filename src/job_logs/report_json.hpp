#pragma once

#include <nlohmann/json.hpp>

#include "job_logs/job_report.hpp"

namespace rollcall::job_logs {

/// The keys that docs/failed-jobs.md lists, with null for what the files do not show.
nlohmann::ordered_json report_json(const JobReport& report);

}  // namespace rollcall::job_logs
