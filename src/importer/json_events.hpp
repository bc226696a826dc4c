#pragma once

#include <cstdint>
#include <functional>
#include <streambuf>
#include <string>

namespace rollcall {

/// Receives the values of a JSON document one at a time. A path is the keys that lead to a value, such as
/// `config/devices/rank`.
struct JsonListener {
    /// A number comes as it was written, and null as no text.
    std::function<void(const std::string& path, const std::string& text)> on_value;
    std::function<void(const std::string& path)> on_object_end;
};

constexpr std::size_t longest_json_value_bytes = std::size_t{1} << 20;

/// Reads one document in bounded memory, and adds the number of lines read to `lines`. Returns whether the document was
/// complete.
bool read_json_document(std::streambuf& text, const JsonListener& listener, std::uint64_t& lines);

}  // namespace rollcall
