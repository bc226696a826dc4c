#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

/// The words that `shell_line` made `line` from.
std::vector<std::string> words_of_shell_line(std::string_view line);

/// Removes the flags among `names`, however each is spelt (`--csv x`, `--csv=x`, `-J x`, `-Jx`), and returns their
/// values. Throws UsageError.
std::vector<std::string> take_flags(std::vector<std::string>& flags, const std::vector<std::string>& names);

/// The value of the last such flag, which is the one that the test uses.
std::optional<std::string> flag_value(std::vector<std::string> flags, const std::vector<std::string>& names);

}  // namespace rollcall
