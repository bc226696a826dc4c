#include "collectives/traffic.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::uint64_t largest_cell_bytes = std::uint64_t{1} << 44;
constexpr std::size_t longest_row_bytes = 4 * MiB;

std::uint64_t round_down_to_16(double bytes) { return static_cast<std::uint64_t>(bytes) / 16 * 16; }

std::uint64_t parse_cell(std::string_view word, double scale) {
    std::string_view bare = word;
    if (bare.size() >= 2 && bare.front() == '"' && bare.back() == '"') bare = bare.substr(1, bare.size() - 2);
    if (bare.starts_with('+')) bare.remove_prefix(1);
    const auto whole = to_lower(bare).starts_with("0x") ? to_integer<std::uint64_t>(bare) : std::nullopt;
    const auto number = whole ? std::optional(static_cast<double>(*whole)) : to_number<double>(bare);
    if (word.find(';') != std::string_view::npos)
        throw UsageError("it has ';'. Separate values by spaces, tabs or commas");
    if (!number || !(*number >= 0)) throw UsageError(fmt::format("'{}' is not a number of bytes", word.substr(0, 40)));
    if (!(*number * scale <= static_cast<double>(largest_cell_bytes))) {
        throw UsageError(fmt::format("{} times {:g} is over {}", word, scale, format_bytes(largest_cell_bytes)));
    }
    return round_down_to_16(*number * scale);
}

/// An empty cell between two commas is refused, since skipping it would shift the rest to other ranks.
std::vector<std::uint64_t> parse_row(std::string_view line, double scale) {
    line = line.substr(0, line.find('#'));
    line = line.substr(0, line.find_last_not_of(", \t") + 1);
    std::vector<std::uint64_t> row;
    std::istringstream fields{std::string(line)};
    for (std::string field; std::getline(fields, field, ',');) {
        if (trim(field).empty()) throw UsageError(fmt::format("value {} is empty", row.size() + 1));
        std::istringstream words(field);
        for (std::string word; words >> word;) row.push_back(parse_cell(word, scale));
    }
    return row;
}

std::string text_of(const std::filesystem::path& file) {
    std::error_code ignored;
    if (std::filesystem::is_directory(file, ignored)) throw UsageError("it is a directory");
    std::ifstream stream(file, std::ios::binary);
    if (!stream) throw UsageError(std::strerror(errno));
    std::string text;
    std::size_t line_bytes = 0;
    for (char c = 0; stream.get(c);) {
        line_bytes = c == '\n' || c == '\r' ? 0 : line_bytes + 1;
        if (line_bytes > longest_row_bytes) {
            throw UsageError(fmt::format("it has a line of more than {}. Put each row on a line of its own",
                                         format_bytes(longest_row_bytes)));
        }
        if (c == '\0') throw UsageError("it is not plain text. Save it as UTF-8 or ASCII");
        if (c != '\r' || stream.peek() != '\n') text += c == '\r' ? '\n' : c;
    }
    return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

TrafficMatrix parse_matrix(const std::string& text, double scale) {
    TrafficMatrix matrix;
    std::istringstream lines(text);
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        try {
            auto row = parse_row(line, scale);
            if (row.empty()) continue;
            if (!matrix.empty() && row.size() != matrix[0].size()) {
                throw UsageError(fmt::format("it has {}, but the first row has {}", count_of(row.size(), "value"),
                                             matrix[0].size()));
            }
            matrix.push_back(std::move(row));
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("line {}: {}", number, error.what()));
        }
    }
    if (matrix.empty()) throw UsageError("it holds no numbers");
    if (matrix.size() != matrix[0].size()) {
        throw UsageError(fmt::format("it has {} of {}, and must be square", count_of(matrix.size(), "row"),
                                     count_of(matrix[0].size(), "value")));
    }
    return matrix;
}

}  // namespace

std::uint64_t Traffic::bytes(int from, int to, int ranks, std::uint64_t total_bytes) const {
    if (!matrix.empty()) return matrix[from][to];
    if (ranks == 1) return total_bytes;
    const auto total = static_cast<double>(total_bytes);
    const double distance = (to - from + ranks) % ranks;
    const double all_distances = ranks * (ranks - 1.0) / 2;
    return round_down_to_16((1 - spread) * (total / ranks) + spread * (distance * total / all_distances));
}

TrafficMatrix read_traffic_matrix(const std::filesystem::path& file, double scale) {
    try {
        return parse_matrix(text_of(file), scale);
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("cannot use the traffic matrix '{}': {}.", file.string(), error.what()));
    }
}

}  // namespace rollcall
