#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

namespace rollcall {

/// Where a job's output goes: this process's standard streams, or the end of a file.
class JobOutput {
public:
    /// Throws UsageError.
    explicit JobOutput(const std::optional<std::filesystem::path>& file);

    /// Drops the lines for which `is_launcher_noise` is true.
    void print(std::string_view text, bool is_error = false);
    void print_line(std::string_view label, std::string_view text, bool is_error = false);

private:
    std::ofstream file_;
};

/// Whether a launcher prints this line for every job, or only repeats an error that the test has printed.
bool is_launcher_noise(std::string_view line);

}  // namespace rollcall
