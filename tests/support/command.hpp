#pragma once

#include <filesystem>
#include <ostream>
#include <string>

namespace rollcall::testing {

struct Outcome {
    std::string command;
    int exit_code = 0;  ///< 128+n after signal n; 124 when it ran out of time
    std::string out;
    std::string err;
};

/// Runs a bash command line in `directory`, with no input, and ends it after `limit_s` seconds.
Outcome run_command(const std::string& command, const std::filesystem::path& directory, int limit_s = 120);

/// All of it, for a failed assertion's message.
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

}  // namespace rollcall::testing
