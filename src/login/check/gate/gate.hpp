#pragma once

#include <string>
#include <vector>

// `rollcall check --gate`. In both functions, `words` are the arguments of `rollcall`.

namespace rollcall::gate {

/// False if they also ask for help.
bool is_asked_for(const std::vector<std::string>& words);

/// Tests this host within the time limit, prints one line and returns the exit code. Errors are that line too. The
/// process must have only one thread.
int run_gate(const std::vector<std::string>& words);

}  // namespace rollcall::gate
