#pragma once

#include <filesystem>
#include <fstream>
#include <span>

#include "core/records.hpp"

namespace rollcall {

/// Appends a line for each row to a file, below a header that is written once.
class CsvFile {
public:
    /// Throws UsageError unless `path` can be written, and is new, empty or already has our header. Changes nothing.
    explicit CsvFile(std::filesystem::path path);

    /// Throws Failure.
    void append(const Run& run, std::span<const Row> rows);

private:
    std::filesystem::path path_;
    std::ofstream stream_;
};

}  // namespace rollcall
