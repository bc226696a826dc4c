#pragma once

#include <filesystem>
#include <string>

#include "core/environment.hpp"

// Where results go when the user named no place, and the usual one cannot be written.

namespace rollcall {

/// `rollcall` in `$XDG_STATE_HOME`, else in `~/.local/state`. Empty when there is neither variable.
std::filesystem::path state_folder(const Environment& environment);

struct DefaultFile {
    std::filesystem::path path;
    std::string warning;  ///< why it is not the usual file; empty when it is
};

/// `usual` if a run can be appended to it, or may be once another program has closed it. Else `results.h5` in the state
/// folder, which it makes. Throws UsageError when neither will do.
DefaultFile choose_default_file(const std::filesystem::path& usual, const Environment& environment);

}  // namespace rollcall
