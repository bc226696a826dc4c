#pragma once

#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>

#include "core/records.hpp"

namespace rollcall {

/// Appends a line for each row to a file, below a header that is written once. A file that was begun without the
/// columns of NCCL's choice gets lines without them.
class CsvFile {
public:
    /// Throws UsageError unless `path` can be written, and is new, empty or already has our header. Changes nothing.
    explicit CsvFile(std::filesystem::path path);

    /// Throws Failure.
    void append(const Run& run, std::span<const Row> rows);
    /// Appends whole lines of another such file. Throws Failure.
    void append_lines(std::string_view lines);

private:
    std::filesystem::path path_;
    std::ofstream stream_;
    bool has_choice_columns_ = true;
};

}  // namespace rollcall
