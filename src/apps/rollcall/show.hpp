#pragma once

#include <optional>
#include <string>

namespace rollcall {

struct ShowOptions {
    std::string file;
    std::optional<std::string> run;
};

/// What `rollcall show` prints. Throws UsageError.
std::string show(const ShowOptions& options);

}  // namespace rollcall
