#pragma once

#include <filesystem>
#include <limits>
#include <string>
#include <vector>

// Parsers for the values of flags. Each throws UsageError.

namespace rollcall {

int whole_number(const std::string& text, int least, int most = std::numeric_limits<int>::max());
std::uint64_t seed_number(const std::string& text);
inline bool zero_or_one(const std::string& text) { return whole_number(text, 0, 1) == 1; }

/// Finite, and from 0 to `most`.
double real_number(const std::string& text, double most = std::numeric_limits<double>::max());
double limit(const std::string& text);

/// The index of `text` in `names`.
std::size_t index_among(const std::string& text, const std::vector<std::string>& names);
template <class Choice>
Choice one_of(const std::string& text, const std::vector<std::string>& names) {
    return static_cast<Choice>(index_among(text, names));
}

std::filesystem::path file_name(const std::string& text);

}  // namespace rollcall
