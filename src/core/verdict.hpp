#pragma once

#include <optional>
#include <string_view>

namespace rollcall {

/// In order of severity. A run gets the most severe verdict among its findings.
enum class Verdict { pass, skipped, slow, incomplete, error, hung, corrupt };

/// `PASS`, `SLOW`, ...
std::string_view name_of(Verdict verdict);
std::optional<Verdict> parse_verdict(std::string_view word);

/// 128 + `signal` for a run that a signal ended before anything worse than INCOMPLETE was found.
int exit_code(Verdict verdict, int signal = 0);

}  // namespace rollcall
