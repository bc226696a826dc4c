#include "report/terminal/json_file.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {

void JsonFile::require_possible(const std::filesystem::path& wanted) {
    std::error_code ignored;
    // An existing file is never overwritten, so only the folder must be writable.
    std::string why = std::filesystem::is_directory(wanted, ignored)
                          ? "it is a directory"
                          : why_unwritable(wanted.parent_path() / ".rollcall-");
    if (!to_lower(wanted.string()).ends_with(".json")) why = "the name must end in .json";
    if (why.empty()) return;
    throw UsageError(fmt::format("cannot write JSON to '{}': {}. Name another file with -J.", wanted.string(), why));
}

void JsonFile::write(const RunRecord& record) {
    constexpr int idle_to_write_ratio = 50;
    const auto start = std::chrono::steady_clock::now();
    file_.replace_content(format_json(record, context_));
    const auto end = std::chrono::steady_clock::now();
    due_ = end + idle_to_write_ratio * (end - start);
}

void JsonFile::write_if_due(const RunRecord& record) {
    if (std::chrono::steady_clock::now() >= due_) write(record);
}

}  // namespace rollcall
