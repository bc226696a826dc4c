#pragma once

#include <string>
#include <string_view>
#include <vector>

// All the rules for recognising secrets. Each function replaces secrets with `REDACTED`, leaves the rest of the text as
// it is, and is idempotent.

namespace rollcall {

struct Fact;
struct Finding;
struct RunRecord;

/// Any text: a URL, a message, a command inside a variable.
std::string redacted(std::string_view text);

/// The value of a variable or a tag, which is replaced as a whole when `name` suggests a secret.
std::string redacted_value(std::string_view name, std::string_view value);

std::vector<std::string> redacted_argv(std::vector<std::string> words);

/// A line from `shell_line`.
std::string redacted_command(const std::string& line);

void redact(std::vector<Fact>& facts);
void redact(Finding& finding);
void redact(RunRecord& record);

}  // namespace rollcall
