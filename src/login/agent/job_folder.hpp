#pragma once

#include <filesystem>
#include <string>

// What a job has on one host: a folder, and processes that carry its name in a variable.

namespace rollcall {

constexpr const char* job_id_variable = "ROLLCALL_JOB";

/// A name that no other job has.
std::string new_job_name();

/// Creates the folder with mode 0700, unless this user owns it already. Throws Failure.
void create_job_folder(const std::filesystem::path& folder);

/// Signals this user's processes whose `job_id_variable` begins with `job_id`, and returns how many there were.
int signal_job_processes(const std::string& job_id, int signal);

/// Returns once they have gone, or after a few seconds.
void kill_job_processes(const std::string& job_id);

}  // namespace rollcall
