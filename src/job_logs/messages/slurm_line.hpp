#pragma once

#include <optional>
#include <string_view>

#include "job_logs/messages/job_messages.hpp"

namespace rollcall::job_logs {

/// Reads the lines in which Slurm says that it ended the job, or that a host or a task on it failed.
std::optional<SlurmMessage> parse_slurm_line(std::string_view line);

}  // namespace rollcall::job_logs
