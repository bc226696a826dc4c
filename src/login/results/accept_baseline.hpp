#pragma once

#include <optional>
#include <string>

namespace rollcall {

struct AcceptOptions {
    std::string operand;                  ///< `FILE:RUN` or `RUN`
    std::optional<std::string> baseline;  ///< the file to copy the runs to; by default the run's own
};

/// Makes a run and its later repeats the new baseline, and prints what it did. Throws UsageError or Failure.
void accept_baseline(const AcceptOptions& options);

}  // namespace rollcall
