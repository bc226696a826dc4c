#pragma once

#include <string>

namespace rollcall {

struct RecoverOptions {
    std::string file;
    bool assume_dead = false;
};

/// Stores the runs that killed jobs left in row logs or on their hosts. Returns a line for each run that it stored and
/// each file that it left. Throws UsageError or Failure.
std::string recover(const RecoverOptions& options);

}  // namespace rollcall
