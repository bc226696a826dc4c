#include "login/agent/env_profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// Linux starts no program with a longer variable.
constexpr std::size_t max_setting_bytes = 131072;
constexpr int max_expansion_depth = 8;

/// The loader reads an empty entry as the current folder, and `/opt/lib:$LD_LIBRARY_PATH` leaves one where that is
/// unset.
std::string without_empty_entries(std::string_view path) {
    std::string kept;
    for (const char letter : path) {
        if (letter != ':' || !(kept.empty() || kept.ends_with(':'))) kept += letter;
    }
    if (kept.ends_with(':')) kept.pop_back();
    return kept;
}

class ProfileLine {
public:
    ProfileLine(std::string_view line, const Environment& here, Forwarding& forwarding)
        : line_(trim(line)), rest_(line_), here_(here), forwarding_(forwarding) {}

    void read() {
        const bool unsets = take_keyword("unset");
        const bool exports = !unsets && take_keyword("export");
        for (bool is_first = true; has_word(); is_first = false) unsets ? read_glob() : read_setting(exports, is_first);
    }

    /// Takes the whole line as one value that has no quoting.
    std::string read_plain_value(std::string_view text, const std::string& name) {
        rest_ = text;
        name_ = name;
        has_quoting_ = false;
        return read_value("");
    }

private:
    std::string read_value(std::string_view ends) {
        const std::string value = read_until(ends, false);
        return name_.ends_with("PATH") ? without_empty_entries(value) : value;
    }

    bool is_at_blank() const { return rest_.empty() || rest_.front() == ' ' || rest_.front() == '\t'; }

    bool has_word() {
        rest_ = trim(rest_);
        return !rest_.empty() && rest_.front() != '#';
    }

    bool take(std::string_view start) {
        if (!rest_.starts_with(start)) return false;
        rest_.remove_prefix(start.size());
        return true;
    }

    std::string_view take_first(std::size_t count) {
        const std::string_view part = rest_.substr(0, count);
        rest_.remove_prefix(part.size());
        return part;
    }

    bool take_keyword(std::string_view keyword) {
        return rest_.substr(0, rest_.find_first_of(" \t")) == keyword && take(keyword);
    }

    std::string take_name() {
        if (rest_.empty() || std::isdigit(static_cast<unsigned char>(rest_.front())) != 0) return "";
        const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
        return std::string(take_first(std::ranges::find_if_not(rest_, is_letter) - rest_.begin()));
    }

    std::optional<std::string> value_now(const std::string& name) const {
        if (forwarding_.set.contains(name)) return forwarding_.set.at(name);
        if (here_.contains(name) && !is_unset(forwarding_, name)) return here_.at(name);
        return std::nullopt;
    }

    void read_glob() {
        name_.clear();
        forwarding_.unset.push_back(checked_variable_glob(read_until(" \t", false)));
        const Forwarding latest{{forwarding_.unset.back()}, {}};
        std::erase_if(forwarding_.set, [&](const auto& entry) { return is_unset(latest, entry.first); });
    }

    void read_setting(bool exports, bool is_first) {
        name_ = take_name();
        if (!name_.empty() && take("=")) {
            const std::string value = read_value(" \t");
            forwarding_.set[name_] = value;
        } else if (const auto value = value_now(name_); exports && value && is_at_blank()) {
            forwarding_.set[name_] = *value;
        } else if (!is_first || (exports && is_at_blank())) {
            throw UsageError(fmt::format(
                "'{:.80}' has a word that is not NAME=VALUE. Put no blank beside '=', and quote a value that has one.",
                line_));
        } else {
            throw UsageError(
                fmt::format("'{:.80}' is not NAME=VALUE, export NAME=VALUE or unset NAME. Remove the line: commands in "
                            "a profile are never run.",
                            line_));
        }
    }

    std::string read_until(std::string_view ends, bool is_quoted, int depth = 0) {
        std::string text;
        while (!rest_.empty() && ends.find(rest_.front()) == std::string_view::npos) {
            const bool starts_entry = text.empty() || text.ends_with(':');
            if (!has_quoting_) {
                text += read_plain_piece(starts_entry, depth);
            } else {
                text += is_quoted ? read_piece(true, depth) : read_bare_piece(starts_entry, depth);
            }
            if (name_.size() + text.size() + 2 > max_setting_bytes) {
                throw UsageError(fmt::format("the setting is longer than {} bytes.", max_setting_bytes));
            }
        }
        return text;
    }

    void close_with(std::string_view end) {
        if (!take(end)) throw UsageError(fmt::format("the closing {} is missing. Keep a setting on one line.", end));
    }

    std::string read_plain_piece(bool starts_entry, int depth) {
        if (take("\\$")) return "$";
        if (take("$("))
            throw UsageError(
                "$(...) is not allowed, because no command is run. Write out the value, or write \\$ for a plain '$'.");
        if (take("$")) return read_expansion(false, depth);
        if (starts_entry && take("~/")) return required("HOME") + "/";
        return std::string(take_first(1));
    }

    std::string read_bare_piece(bool starts_entry, int depth) {
        if (take("'")) {
            const std::string_view text = take_first(rest_.find('\''));
            close_with("'");
            return std::string(text);
        }
        if (take("\"")) {
            std::string text = read_until("\"", true, depth);
            close_with("\"");
            return text;
        }
        if (starts_entry && take("~/")) return required("HOME") + "/";
        if (std::string_view(";&|<>()").find(rest_.front()) != std::string_view::npos) {
            throw UsageError(
                fmt::format("'{}' means something to a shell. Quote the value, or leave it out.", rest_[0]));
        }
        for (const std::string_view quote : {"\u2018", "\u2019", "\u201C", "\u201D"}) {
            if (take(quote)) throw UsageError(fmt::format("{} is a typographic quote. Use ' or \".", quote));
        }
        return read_piece(false, depth);
    }

    std::string read_piece(bool is_quoted, int depth) {
        if (take("`") || take("$(")) {
            throw UsageError("a profile runs no commands. Write out the value, or put it in single quotes.");
        }
        if (take("$")) return read_expansion(is_quoted, depth);
        if (take("\\")) {
            if (rest_.empty()) throw UsageError("the line ends in a backslash. Keep a setting on one line.");
            if (is_quoted && std::string_view("$`\"\\").find(rest_.front()) == std::string_view::npos) return "\\";
        }
        return std::string(take_first(1));
    }

    /// An unset variable may be used only in its own value. Elsewhere it would give a wrong value, such as `/lib`.
    std::string required(const std::string& name) const {
        const auto value = value_now(name);
        if (value || name == name_) return value.value_or("");
        throw UsageError(fmt::format("${0} is not set. Set it, or write ${{{0}:-DEFAULT}}.", name));
    }

    std::string read_expansion(bool is_quoted, int depth) {
        const bool is_braced = take("{");
        const std::string name = take_name();
        if (!name.empty() && (!is_braced || take("}"))) return is_unused_ ? "" : required(name);
        const bool is_default = take(":-");
        if (name.empty() || !(is_default || take(":+")) || depth == max_expansion_depth) {
            throw UsageError(
                "after '$' must come NAME, {NAME}, {NAME:-TEXT} or {NAME:+TEXT}. For a plain '$', write \\$.");
        }
        std::string value = value_now(name).value_or("");
        const bool uses_text = is_default == value.empty();
        const bool was_unused = std::exchange(is_unused_, is_unused_ || !uses_text);
        std::string text = read_until("}", is_quoted, depth + 1);
        is_unused_ = was_unused;
        close_with("}");
        return uses_text ? text : value;
    }

    std::string_view line_;
    std::string_view rest_;
    const Environment& here_;
    Forwarding& forwarding_;
    std::string name_;  ///< the variable that is being set
    bool has_quoting_ = true;
    bool is_unused_ = false;  ///< inside a TEXT that is not taken, where an unset variable does no harm
};

}  // namespace

void read_env_profile(std::istream& bytes, const std::string& name, const Environment& here, Forwarding& forwarding) {
    LineReader lines(bytes, name);
    while (const auto line = lines.next()) {
        try {
            ProfileLine(*line, here, forwarding).read();
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("{}, line {}: {}", name, lines.number(), error.what()));
        }
    }
    // An empty file is probably a failed copy, so it must not count as "no settings".
    if (lines.number() == 0) throw UsageError(fmt::format("{} is empty. Put a NAME=VALUE on each line.", name));
    if (lines.overlong_lines() > 0) {
        throw UsageError(fmt::format("{} has a line of more than {} bytes.", name, longest_line_bytes));
    }
}

std::string expand_variables(std::string_view text, const std::string& name, const Environment& known) {
    Forwarding nothing_set;
    return ProfileLine(text, known, nothing_set).read_plain_value(text, name);
}

}  // namespace rollcall
