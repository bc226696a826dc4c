#pragma once

#include "core/records.hpp"
#include "login/matrix/cases.hpp"

// The cases of a matrix that have the key `tune`.

namespace rollcall::matrix {

/// Makes `each` tune into the file that `settings` names, which is relative to `folder`. Throws YamlError.
void add_tuning(Case& each, const TestConfig& test, const Settings& settings, const std::filesystem::path& folder,
                const Environment& known);

/// Throws YamlError if the last case would replace the lines that an earlier one writes.
void refuse_second_tuning(const std::vector<Case>& cases, const YamlNode& key);

/// Throws UsageError unless each tuning file can be created or added to.
void require_tuning_files(const Matrix& matrix);

/// What a case's tuning found. Empty unless it wrote its file.
std::vector<std::string> describe_tuning(const Case& each, const RunRecord& record);

}  // namespace rollcall::matrix
