#include "job_logs/dumps/file_rank.hpp"

#include <filesystem>
#include <regex>

#include "core/text.hpp"

namespace rollcall::job_logs {
namespace {

std::optional<int> believable_rank(const std::ssub_match& digits) {
    const auto rank = to_number<int>(digits.str());
    return rank && *rank < most_dump_ranks ? rank : std::nullopt;
}

}  // namespace

std::optional<int> rank_in_file_name(const std::string& path) {
    static const std::regex after_word(R"((local|node|group)?[-_. ]?rank[-_.= ]?(\d+)(?:[-_.](\d+))?)",
                                       std::regex::icase);
    static const std::regex at_end(R"((\d+)$)");
    static const std::regex extensions(R"((\.(?!rank)[a-z][a-z0-9]*)+$)", std::regex::icase);
    constexpr std::size_t longest_name = 255;
    std::string name = std::filesystem::path(path).filename();
    if (name.size() > longest_name) return std::nullopt;
    name = std::regex_replace(name, extensions, "");

    std::ptrdiff_t end_of_other_rank = -1;
    for (std::sregex_iterator match(name.begin(), name.end(), after_word), end; match != end; ++match) {
        if ((*match)[1].matched) {
            end_of_other_rank = match->position(2) + match->length(2);
            continue;
        }
        const auto first = believable_rank((*match)[2]);
        const auto second = believable_rank((*match)[3]);
        if (first && second && first != second) return std::nullopt;
        return first ? first : second;
    }
    std::smatch last;
    if (!std::regex_search(name, last, at_end) || last.position(1) + last.length(1) == end_of_other_rank)
        return std::nullopt;
    return believable_rank(last[1]);
}

}  // namespace rollcall::job_logs
