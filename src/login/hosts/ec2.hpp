#pragma once

#include "login/hosts/host_spec.hpp"

namespace rollcall {

struct Ec2Query {
    std::string key;
    std::string value;
    std::string region;  ///< empty for the aws CLI's default
};

/// The private addresses of the running instances that have exactly that tag, in numeric order. The list may be empty.
/// Runs the user's `aws` CLI. Throws Failure.
std::vector<HostSpec> find_ec2_hosts(const Ec2Query& query);

/// Reads the same list from the JSON that `aws ec2 describe-instances` printed.
std::vector<HostSpec> parse_ec2_hosts(const std::string& json, const Ec2Query& query);

}  // namespace rollcall
