#pragma once

#include <algorithm>
#include <string_view>

namespace rollcall {

/// Walks along a line. A step that does not match leaves it where it was.
class Scanner {
public:
    static constexpr std::string_view digits = "0123456789";
    static constexpr std::string_view blanks = " \t";
    static constexpr std::string_view name_letters =
        "abcdefghijklmnopqrstuvwxyz0123456789-._ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    explicit Scanner(std::string_view text) : rest_(text) {}

    std::string_view rest() const { return rest_; }

    /// What was passed since `earlier`.
    std::string_view since(const Scanner& earlier) const {
        return earlier.rest_.substr(0, earlier.rest_.size() - rest_.size());
    }

    bool take(std::string_view literal) { return rest_.starts_with(literal) && advance(literal.size()); }

    /// In `shape`, 9 is any digit, a is any letter, and _ is a digit or a space.
    bool take_shape(std::string_view shape) {
        return std::ranges::equal(shape, rest_.substr(0, shape.size()), fits) && advance(shape.size());
    }

    /// As many of `letters` as there are.
    std::string_view take_any(std::string_view letters) { return take_first(rest_.find_first_not_of(letters)); }

    /// Up to one of `letters`, or to the end.
    std::string_view take_until(std::string_view letters) { return take_first(rest_.find_first_of(letters)); }

    /// Passes blanks, then takes what comes before the next.
    std::string_view take_word() {
        take_any(blanks);
        return take_until(blanks);
    }

private:
    static bool fits(char shape, char c) {
        const bool is_digit = c >= '0' && c <= '9';
        if (shape == 'a') return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (shape == '_') return is_digit || c == ' ';
        return shape == '9' ? is_digit : c == shape;
    }

    bool advance(std::size_t count) {
        rest_.remove_prefix(count);
        return true;
    }

    std::string_view take_first(std::size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        advance(taken.size());
        return taken;
    }

    std::string_view rest_;
};

}  // namespace rollcall
