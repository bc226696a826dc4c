#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

namespace rollcall {

/// Where a job's output goes: this process's own, or the end of a file.
class JobOutput {
public:
    /// Throws UsageError.
    explicit JobOutput(const std::optional<std::filesystem::path>& file);

    /// Drops what a launcher says of every job, and what it only repeats.
    void print(std::string_view text, bool is_error = false);
    void print_line(std::string_view label, std::string_view text, bool is_error = false);

private:
    std::ofstream file_;
};

bool is_launcher_noise(std::string_view line);

}  // namespace rollcall
