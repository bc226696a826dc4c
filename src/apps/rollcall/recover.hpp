#pragma once

#include <string>

namespace rollcall {

struct RecoverOptions {
    std::string file;
    bool assume_dead = false;
};

/// Stores the logs of dead jobs. Returns a line for each run that it stored and each log that it left.
std::string recover(const RecoverOptions& options);

}  // namespace rollcall
