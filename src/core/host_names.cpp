#include "core/host_names.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/number_ranges.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_unfolded_hosts = 8;
constexpr std::size_t max_name_patterns = 12;

/// Hosts whose names differ only in a number. A name without a number is a pattern with no ranges.
struct HostPattern {
    std::string start;
    std::string end;
    std::vector<NumberRange> ranges;

    std::string format_name(const std::vector<std::string>& terms) const {
        const std::string numbers = fmt::format("{}", fmt::join(terms, ","));
        const bool is_one = numbers.find_first_of(",-") == std::string::npos;
        return is_one ? start + numbers + end : fmt::format("{}[{}]{}", start, numbers, end);
    }
};

std::vector<NumberRange> ranges_of_digits(std::vector<std::string_view> numbers) {
    std::ranges::sort(numbers, {}, [](std::string_view digits) { return std::pair(digits.size(), digits); });
    std::vector<NumberRange> ranges;
    for (const std::string_view digits : numbers) {
        const std::int64_t number = to_number<std::int64_t>(digits).value_or(0);
        if (!ranges.empty() && digits == ranges.back().format_number(ranges.back().last + 1)) {
            ranges.back().last = number;
        } else {
            ranges.push_back({number, number, digits.size()});
        }
    }
    return ranges;
}

/// Sorted by name. Older versions of Slurm take a range only at the end of a name.
std::vector<HostPattern> host_patterns(const std::vector<std::string>& hosts, bool only_at_the_end) {
    constexpr std::string_view digits = "0123456789";
    constexpr std::size_t max_digits = 18;
    std::vector<HostPattern> patterns;
    std::map<std::pair<std::string_view, std::string_view>, std::vector<std::string_view>> numbers_between;
    for (const std::string_view host : hosts) {
        // A domain may hold digits too, but the host's number comes before it.
        const std::size_t end = host.find_last_of(digits, host.find('.')) + 1;
        const std::size_t start = end == 0 ? 0 : host.find_last_not_of(digits, end - 1) + 1;
        if (end == 0 || end - start > max_digits || (only_at_the_end && end != host.size())) {
            patterns.push_back({std::string(host)});
        } else {
            numbers_between[{host.substr(0, start), host.substr(end)}].push_back(host.substr(start, end - start));
        }
    }
    for (const auto& [ends, numbers] : numbers_between)
        patterns.push_back({std::string(ends.first), std::string(ends.second), ranges_of_digits(numbers)});
    std::ranges::stable_sort(patterns, {}, &HostPattern::start);
    return patterns;
}

}  // namespace

std::string fold_hosts(const std::vector<std::string>& hosts) {
    std::vector<std::string> parts;
    std::int64_t left_out = std::ssize(hosts);
    std::size_t room = max_range_terms;
    for (const HostPattern& pattern : host_patterns(hosts, false)) {
        if (parts.size() == max_name_patterns || room == 0) break;
        std::vector<std::string> terms;
        for (const RangeTerm& term :
             pattern.ranges.empty() ? std::vector<RangeTerm>{{"", 1}} : terms_for(pattern.ranges)) {
            if (terms.size() == room) break;
            terms.push_back(term.text);
            left_out -= term.numbers;
        }
        room -= terms.size();
        parts.push_back(pattern.format_name(terms));
    }
    if (left_out > 0) parts.push_back(fmt::format("{} more", left_out));
    return list_of(parts, parts.size());
}

std::string name_hosts(const std::vector<std::string>& hosts) {
    return hosts.size() <= max_unfolded_hosts ? list_of(hosts, max_unfolded_hosts) : fold_hosts(hosts);
}

std::string slurm_host_list(const std::vector<std::string>& hosts) {
    if (hosts.size() <= max_unfolded_hosts) return fmt::format("{}", fmt::join(hosts, ","));
    std::vector<std::string> parts;
    for (const HostPattern& pattern : host_patterns(hosts, true)) {
        std::vector<std::string> terms(pattern.ranges.size());
        std::ranges::transform(pattern.ranges, terms.begin(), &NumberRange::text);
        parts.push_back(pattern.format_name(terms));
    }
    return fmt::format("{}", fmt::join(parts, ","));
}

}  // namespace rollcall
