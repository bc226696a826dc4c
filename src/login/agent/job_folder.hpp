#pragma once

#include <filesystem>
#include <string>

// What a job has on one host: a folder, and processes that carry its name in a variable.

namespace rollcall {

constexpr const char* job_mark_variable = "ROLLCALL_JOB";

/// A name that no other job has.
std::string new_job_name();

/// Makes it, for this user alone, unless this user has. Throws Failure.
void claim_job_folder(const std::filesystem::path& folder);

/// Signals this user's processes whose mark begins with `mark`, and returns how many there were.
int signal_marked(const std::string& mark, int signal);

/// Returns once they have gone, or after a few seconds.
void kill_marked(const std::string& mark);

}  // namespace rollcall
