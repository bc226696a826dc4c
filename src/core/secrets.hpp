#pragma once

#include <string>
#include <string_view>
#include <vector>

// The one place that says what a secret looks like. Each function puts `REDACTED` where one was, leaves the rest as it
// is, and changes nothing the second time.

namespace rollcall {

struct Fact;
struct RunRecord;

/// Any text: a URL, a message, a command inside a variable.
std::string redacted(std::string_view text);

/// The value of a variable or a tag, which goes as a whole when `name` is that of a secret.
std::string redacted_value(std::string_view name, std::string_view value);

std::vector<std::string> redacted_words(std::vector<std::string> words);

/// A line from `shell_line`.
std::string redacted_command(const std::string& line);

void redact(std::vector<Fact>& facts);
void redact(RunRecord& record);

}  // namespace rollcall
