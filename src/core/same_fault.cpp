#include "core/same_fault.hpp"

#include <cctype>

#include "core/text.hpp"

namespace rollcall {
namespace {

/// As `20%`, `(1.5` or the width of a link, `x8`.
bool is_a_figure(std::string_view word) {
    if (word.starts_with('(') || word.starts_with('x')) word.remove_prefix(1);
    return !word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) != 0;
}

/// Whether a number after this word names something, as in `GPU 3`.
bool takes_a_number(std::string_view word) {
    const bool is_capitalised = std::isupper(static_cast<unsigned char>(word.front())) != 0;
    return (is_capitalised && std::isalpha(static_cast<unsigned char>(word.back())) != 0) || word == "rail" ||
           word == "error";
}

}  // namespace

std::string symptom_key(std::string_view symptom) {
    std::string key;
    bool is_named = false;
    for (std::string word : split_text(symptom, ' ')) {
        if (word.empty()) continue;
        const bool stays = !is_a_figure(word) || (is_named && word.find('%') == std::string::npos);
        is_named = takes_a_number(word);
        // A count also decides between `element` and `elements`.
        if (word.ends_with('s')) word.pop_back();
        if (stays) key += word + ' ';
    }
    return key;
}

}  // namespace rollcall
