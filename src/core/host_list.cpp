#include "core/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t max_host_name_length = 255;
constexpr std::string_view list_separators = ", \t\n";

class HostListParser {
public:
    explicit HostListParser(std::string_view list) : list_(list), rest_(list) {}

    Names all() {
        Names hosts;
        while (skip_separators()) {
            const Names more = entry();
            check_host_count(hosts.size() + more.size());
            hosts.insert(hosts.end(), more.begin(), more.end());
        }
        return hosts;
    }

private:
    [[noreturn]] void refuse(std::string_view why) const {
        constexpr std::size_t shown = 60;
        throw UsageError(fmt::format("'{}{}' is not a host list such as node[01-04,07]: {}.", list_.substr(0, shown),
                                     list_.size() > shown ? "..." : "", why));
    }

    void check_host_count(std::uint64_t hosts) const {
        if (hosts > max_listed_hosts) refuse(fmt::format("it names more than {} hosts", max_listed_hosts));
    }

    std::string_view take(std::size_t length) {
        const std::string_view taken = rest_.substr(0, length);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    bool skip_separators() {
        take(rest_.find_first_not_of(list_separators));
        return !rest_.empty();
    }

    Names entry() {
        Names names{""};
        while (!rest_.empty() && list_separators.find(rest_.front()) == std::string_view::npos) {
            if (rest_.front() == ']') refuse("a ']' has no '['");
            const Names endings =
                rest_.front() == '[' ? bracket() : Names{std::string(take(rest_.find_first_of("[], \t\n")))};
            // In Slurm's order the last bracket varies fastest, then the first, then the second.
            const bool is_last = rest_.find('[') >= rest_.find_first_of(list_separators);
            names = product(names, endings, is_last);
        }
        return names;
    }

    Names product(const Names& starts, const Names& endings, bool endings_vary_fastest) const {
        check_host_count(starts.size() * endings.size());
        Names names;
        names.reserve(starts.size() * endings.size());
        for (std::size_t i = 0; i < starts.size() * endings.size(); ++i) {
            names.push_back(endings_vary_fastest ? starts[i / endings.size()] + endings[i % endings.size()]
                                                 : starts[i % starts.size()] + endings[i / starts.size()]);
            if (names.back().size() > max_host_name_length) refuse("a name is too long");
        }
        return names;
    }

    Names bracket() {
        const std::size_t close = rest_.find(']');
        if (close == std::string_view::npos) refuse("a '[' has no ']'");
        const std::string_view ranges = take(close + 1).substr(1, close - 1);
        Names numbers;
        for (const std::string& range : split_text(ranges, ',')) add_range(range, numbers);
        return numbers;
    }

    void add_range(std::string_view range, Names& numbers) const {
        const std::size_t dash = range.find('-');
        const std::string_view low = range.substr(0, dash);
        const auto first = to_number<std::uint64_t>(low);
        const auto last = dash == std::string_view::npos ? first : to_number<std::uint64_t>(range.substr(dash + 1));
        if (!first || !last || *last < *first || low.size() > max_host_name_length) {
            refuse("brackets may contain only numbers and ascending ranges");
        }
        check_host_count(*last - *first);
        check_host_count(numbers.size() + (*last - *first) + 1);
        for (std::uint64_t step = 0; step <= *last - *first; ++step) {
            numbers.push_back(fmt::format("{:0{}}", *first + step, low.size()));
        }
    }

    std::string_view list_;
    std::string_view rest_;
};

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) { return HostListParser(list).all(); }

}  // namespace rollcall
