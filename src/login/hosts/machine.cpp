#include "login/hosts/machine.hpp"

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
        "'{:.80}' is no host name. One has letters, digits, '_', '.' and '-', and does not begin with the last two.",
        name));
}

std::string checked_user_name(std::string_view name) {
    if (is_plain_name(name, ".-@")) return std::string(name);
    throw UsageError(fmt::format("'{:.80}' is no user name.", name));
}

int checked_count(std::string_view what, std::string_view text, int most) {
    const int count = to_number<int>(text).value_or(0);
    if (count >= 1 && count <= most) return count;
    throw UsageError(fmt::format("{} is '{:.80}', and must be a whole number from 1 to {}.", what, text, most));
}

std::vector<Machine> machines_in(std::string_view word) {
    Machine model;
    if (const auto at = word.rfind('@'); at != std::string_view::npos) {
        model.user = checked_user_name(word.substr(0, at));
        word.remove_prefix(at + 1);
    }
    const std::size_t close = word.starts_with('[') ? word.find(']') : std::string_view::npos;
    const std::string inside(close == std::string_view::npos ? "" : word.substr(1, close - 1));
    if (const auto colon = word.find(':', inside.empty() ? 0 : close);
        colon != std::string_view::npos && !is_address(std::string(word))) {
        model.slots = checked_count(fmt::format("the count after '{:.80}'", word.substr(0, colon + 1)),
                                    word.substr(colon + 1), most_slots);
        word = word.substr(0, colon);
    }
    if (word.size() == inside.size() + 2 && is_address(inside)) word = inside;
    const bool has_brackets = word.find_first_of("[]") != std::string_view::npos;
    std::vector<Machine> machines;
    for (const std::string& name : has_brackets ? expand_host_list(word) : std::vector{std::string(word)}) {
        model.name = checked_host_name(name);
        machines.push_back(model);
    }
    return machines;
}

NameMatches match_names(const std::vector<Machine>& machines, const std::vector<Machine>& sought) {
    std::map<std::string, std::set<std::string>> by_short_name;
    for (const Machine& machine : machines) by_short_name[short_name_of(machine.name)].insert(machine.name);
    NameMatches matches;
    for (const Machine& each : sought) {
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

std::vector<Machine> merge_mentions(const std::vector<Machine>& mentions) {
    std::vector<Machine> machines;
    std::unordered_map<std::string, std::size_t> index_of;
    for (const Machine& mention : mentions) {
        const auto [entry, is_new] = index_of.emplace(to_lower(mention.name), machines.size());
        if (is_new) {
            machines.push_back(mention);
            continue;
        }
        Machine& machine = machines[entry->second];
        if (mention.user != machine.user || mention.ssh_port != machine.ssh_port) {
            throw UsageError(fmt::format("{} is named twice, with different users or ports. Keep one.", mention.name));
        }
        machine.slots = std::max(machine.slots, 1) + std::max(mention.slots, 1);
        checked_count("the sum of the slots of " + machine.name, std::to_string(machine.slots), most_slots);
    }
    return machines;
}

}  // namespace rollcall
