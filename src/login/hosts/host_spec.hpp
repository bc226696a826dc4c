#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

/// A host that a job may be started on. Its name and user are safe on any command line.
struct HostSpec {
    std::string name;
    std::string user;  ///< empty for ssh's default
    int slots = 0;     ///< 0 when not given
    int ssh_port = 0;  ///< 0 when not given

    bool operator==(const HostSpec&) const = default;
};

// These return what they are given, or throw UsageError.
std::string checked_host_name(std::string_view name);
std::string checked_user_name(std::string_view name);
/// `what` names the number in the message.
int checked_count(std::string_view what, std::string_view text, int max);

constexpr int max_slots = 1 << 20;
constexpr int max_port = 65535;

/// The hosts in `[USER@]HOSTS[:SLOTS]`, where HOSTS is one name, which may hold Slurm's brackets, or an address.
/// An IPv6 address needs brackets before SLOTS. Throws UsageError.
std::vector<HostSpec> parse_host_specs(std::string_view word);

/// Whether it is an IPv4 or IPv6 address.
bool is_address(const std::string& name);

struct NameMatches {
    std::set<std::string> matched;       ///< as `hosts` spells them
    std::vector<std::string> unmatched;  ///< the wanted names that no host has
};

/// Which of `hosts` have the name of one of `wanted`. A name with no domain matches that name in any domain.
NameMatches match_names(const std::vector<HostSpec>& hosts, const std::vector<HostSpec>& wanted);

/// Keeps each host once, at its first position, with the sum of its entries' slots. A repeated entry without a number
/// counts as one slot. Throws UsageError when a host's entries differ in user or port.
std::vector<HostSpec> merge_duplicates(const std::vector<HostSpec>& entries);

}  // namespace rollcall
