#include "login/hosts/host_spec.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/errors.hpp"
#include "core/host_list.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

bool is_plain_name(std::string_view name, std::string_view also_allowed) {
    const auto is_letter = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
    return !name.empty() && name.size() <= 255 && is_letter(name.front()) &&
           std::ranges::all_of(name, [&](char c) { return is_letter(c) || also_allowed.find(c) != std::string::npos; });
}

std::string short_name_of(const std::string& name) {
    return to_lower(is_address(name) ? name : name.substr(0, name.find('.')));
}

}  // namespace

bool is_address(const std::string& name) {
    in6_addr bytes{};
    return inet_pton(AF_INET, name.c_str(), &bytes) == 1 || inet_pton(AF_INET6, name.c_str(), &bytes) == 1;
}

std::string checked_host_name(std::string_view name) {
    if (is_plain_name(name, ".-") || is_address(std::string(name))) return std::string(name);
    throw UsageError(fmt::format(
        "'{:.80}' is not a valid host name. Use letters, digits, '_', '.' and '-', and do not begin with '.' or '-'.",
        name));
}

std::string checked_user_name(std::string_view name) {
    if (is_plain_name(name, ".-@")) return std::string(name);
    throw UsageError(
        fmt::format("'{:.80}' is not a valid user name. Use letters, digits, '_', '.', '-' and '@'.", name));
}

int checked_count(std::string_view what, std::string_view text, int max) {
    const int count = to_number<int>(text).value_or(0);
    if (count >= 1 && count <= max) return count;
    throw UsageError(fmt::format("{} is '{:.80}', and must be a whole number from 1 to {}.", what, text, max));
}

std::vector<HostSpec> parse_host_specs(std::string_view word) {
    HostSpec spec;
    if (const auto at = word.rfind('@'); at != std::string_view::npos) {
        spec.user = checked_user_name(word.substr(0, at));
        word.remove_prefix(at + 1);
    }
    const std::size_t close = word.starts_with('[') ? word.find(']') : std::string_view::npos;
    const std::string inside(close == std::string_view::npos ? "" : word.substr(1, close - 1));
    if (const auto colon = word.find(':', inside.empty() ? 0 : close);
        colon != std::string_view::npos && !is_address(std::string(word))) {
        spec.slots = checked_count(fmt::format("the count after '{:.80}'", word.substr(0, colon + 1)),
                                   word.substr(colon + 1), max_slots);
        word = word.substr(0, colon);
    }
    if (word.size() == inside.size() + 2 && is_address(inside)) word = inside;
    const bool has_brackets = word.find_first_of("[]") != std::string_view::npos;
    std::vector<HostSpec> hosts;
    for (const std::string& name : has_brackets ? expand_host_list(word) : std::vector{std::string(word)}) {
        spec.name = checked_host_name(name);
        hosts.push_back(spec);
    }
    return hosts;
}

NameMatches match_names(const std::vector<HostSpec>& hosts, const std::vector<HostSpec>& wanted) {
    std::map<std::string, std::set<std::string>> by_short_name;
    for (const HostSpec& host : hosts) by_short_name[short_name_of(host.name)].insert(host.name);
    NameMatches matches;
    for (const HostSpec& each : wanted) {
        const std::string whole = to_lower(each.name);
        const std::string short_name = short_name_of(whole);
        bool is_found = false;
        for (const std::string& name : by_short_name[short_name]) {
            const std::string other = to_lower(name);
            if (other != whole && other != short_name && whole != short_name) continue;
            matches.matched.insert(name);
            is_found = true;
        }
        if (!is_found) matches.unmatched.push_back(each.name);
    }
    return matches;
}

std::vector<HostSpec> merge_duplicates(const std::vector<HostSpec>& entries) {
    std::vector<HostSpec> hosts;
    std::unordered_map<std::string, std::size_t> index_of;
    for (const HostSpec& listed : entries) {
        const auto [entry, is_new] = index_of.emplace(to_lower(listed.name), hosts.size());
        if (is_new) {
            hosts.push_back(listed);
            continue;
        }
        HostSpec& host = hosts[entry->second];
        if (listed.user != host.user || listed.ssh_port != host.ssh_port) {
            throw UsageError(fmt::format("{} is named twice, with different users or ports. Keep one.", listed.name));
        }
        host.slots = std::max(host.slots, 1) + std::max(listed.slots, 1);
        checked_count("the sum of the slots of " + host.name, std::to_string(host.slots), max_slots);
    }
    return hosts;
}

}  // namespace rollcall
