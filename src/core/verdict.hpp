#pragma once

#include <optional>
#include <string_view>

namespace rollcall {

/// From best to worst: of several verdicts, the greatest wins.
enum class Verdict { pass, skipped, slow, incomplete, error, hung, corrupt };

/// `PASS`, `SLOW`, ...
std::string_view name_of(Verdict verdict);
std::optional<Verdict> verdict_named(std::string_view word);
int exit_code(Verdict verdict);

}  // namespace rollcall
