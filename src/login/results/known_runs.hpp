#pragma once

#include "store/unstored.hpp"

namespace rollcall {

/// A file's runs, those in its row logs, and those that a killed `rollcall run` left on its hosts. The last are
/// INCOMPLETE and have no rows until they are fetched. Throws UsageError on a bad file.
class KnownRuns : public ResultsWithLogs {
public:
    explicit KnownRuns(const std::filesystem::path& file);
};

/// Whether `file` exists, or a job has left something beside it.
bool is_results_file_in_use(const std::filesystem::path& file);

/// Warns about runs that `KnownRuns` cannot show, because their job is still running or its files are unreadable.
void warn_of_unseen_jobs(const std::filesystem::path& file);

}  // namespace rollcall
