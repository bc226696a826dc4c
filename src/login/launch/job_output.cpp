#include "login/launch/job_output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "system/pipe.hpp"

namespace rollcall {

bool is_launcher_noise(std::string_view line) {
    const auto has = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
    // Open MPI 4 prints this for each process that fails in a job that continues.
    if (has("PMIX ERROR: BAD-PARAM") && has("pmix_event_notification.c")) return true;
    return line.starts_with("srun: ") && (has("Exited with exit code") || has("lacks support for cpu binding"));
}

JobOutput::JobOutput(const std::optional<std::filesystem::path>& file) {
    if (!file) return;
    file_.open(*file, std::ios::app | std::ios::binary);
    if (!file_) throw UsageError(fmt::format("cannot write '{}'.", file->string()));
}

void JobOutput::print(std::string_view text, bool is_error) {
    if (is_error && is_launcher_noise(text)) return;
    if (file_.is_open()) {
        file_ << text << std::flush;
    } else {
        write_all(is_error ? STDERR_FILENO : STDOUT_FILENO, text);
    }
}

void JobOutput::print_line(std::string_view label, std::string_view text, bool is_error) {
    print(fmt::format("{} {}\n", label, one_line(text)), is_error);
}

}  // namespace rollcall
