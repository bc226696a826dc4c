#include "login/check/gate/options.hpp"

#include <fmt/format.h>

#include "core/duration.hpp"
#include "core/errors.hpp"

namespace rollcall::gate {
namespace {

double parse_time_limit(const std::string& text) {
    try {
        return parse_duration_s(text);
    } catch (const UsageError&) {
        throw UsageError(fmt::format("--time-limit needs a time such as 25 or 2m, not '{}'", text));
    }
}

}  // namespace

GateOptions parse_options(const std::vector<std::string>& words) {
    GateOptions options;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--gate") continue;
        const std::string name = word->substr(0, word->find('='));
        if (name != "--time-limit" && name != "--results")
            throw UsageError(fmt::format("--gate takes only --time-limit and --results, not '{}'", *word));

        std::string value;
        if (name != *word) {
            value = word->substr(name.size() + 1);
        } else if (word + 1 != words.end() && !word[1].starts_with("--")) {
            value = *++word;
        }
        if (value.empty()) throw UsageError(name + " needs a value");
        if (name == "--time-limit") {
            options.time_limit_s = parse_time_limit(value);
        } else {
            options.results = value == "none" ? std::nullopt : std::optional<std::filesystem::path>(value);
        }
    }
    return options;
}

}  // namespace rollcall::gate
