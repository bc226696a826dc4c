#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The part of Mustache that the reports use: values, sections and inverted sections. No library for it is in both
// Debian and conda-forge.

namespace rollcall::mustache {

/// A section is shown once for a value that is `set`, and once for each item of a list.
struct Value {
    enum class Kind { unset, set, list };

    Kind kind = Kind::unset;
    std::string text;
    std::vector<Value> items;             ///< of a list, or the members of an object
    std::vector<std::string_view> names;  ///< of those members

    void add_member(std::string_view name, Value value) {
        names.push_back(name);
        items.push_back(std::move(value));
    }
};

using Escape = std::string (*)(std::string_view text);

/// `{{name}}` goes through `escape`, and `{{{name}}}` does not. Throws std::logic_error if `source` is malformed.
std::string fill(std::string_view source, const Value& data, Escape escape);

}  // namespace rollcall::mustache
