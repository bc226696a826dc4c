#pragma once

#include "importer/test_log.hpp"

namespace rollcall {

struct ImportOptions {
    std::vector<std::string> logs;
    std::string results;
    bool has_default_results = false;  ///< the user named no file, so another is used if this one is not writable
    LogContext context;
    bool dates_by_file = false;  ///< a run without a date gets its log's modification time
    bool keeps_going = false;
    bool is_dry_run = false;
};

/// Stores the runs in the logs, prints what it did, and returns the exit code. Throws UsageError or Failure.
int import_logs(ImportOptions options);

}  // namespace rollcall
