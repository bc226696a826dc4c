#include "core/command_words.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/errors.hpp"

namespace rollcall {

std::vector<std::string> words_of_shell_line(std::string_view line) {
    std::vector<std::string> words{""};
    bool is_quoted = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] == '\'') {
            is_quoted = !is_quoted;
        } else if (line[at] == ' ' && !is_quoted) {
            words.emplace_back();
        } else {
            if (line[at] == '\\' && !is_quoted && at + 1 < line.size()) ++at;
            words.back() += line[at];
        }
    }
    return words;
}

std::vector<std::string> take_flags(std::vector<std::string>& flags, const std::vector<std::string>& names) {
    std::vector<std::string> values;
    std::vector<std::string> rest;
    for (std::size_t i = 0; i < flags.size(); ++i) {
        const std::string& word = flags[i];
        rest.push_back(word);
        for (const std::string& name : names) {
            const std::string joined = name.starts_with("--") ? name + "=" : name;
            if (word != name && !word.starts_with(joined)) continue;
            if (word == name && ++i == flags.size()) throw UsageError(fmt::format("{} needs a value.", name));
            values.push_back(word == name ? flags[i] : word.substr(joined.size()));
            rest.pop_back();
            break;
        }
    }
    flags = std::move(rest);
    return values;
}

std::optional<std::string> flag_value(std::vector<std::string> flags, const std::vector<std::string>& names) {
    const std::vector<std::string> values = take_flags(flags, names);
    return values.empty() ? std::nullopt : std::optional(values.back());
}

}  // namespace rollcall
